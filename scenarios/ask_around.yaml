description: Four cameras see one garment, over unequal links, and one fails. Whom does the edge ask?
duration_s: 30
model: fashion-views
fusion: poll
policy: {target_accuracy: 0.85}
nodes:
  - name: near
    count: 2
    link: {kind: constant, snr_db: 8, fading: rician}
  - name: far
    link: {kind: constant, snr_db: -3, fading: rician}
  - name: frail
    fail_s: 15
    link: {kind: constant, snr_db: 5, fading: rician}
