description: A jammer is on for two seconds in five. Does adapting beat a fixed length?
duration_s: 30
policy: {kind: pssg, target_accuracy: 0.90}
interference:
  - {start_s: 3, duration_s: 2, period_s: 5, inr_db: 14}
nodes:
  - name: adaptive
    fps: 20
    link: {kind: constant, snr_db: 8}
  - name: fixed
    fps: 20
    link: {kind: constant, snr_db: 8}
    policy: {kind: fixed, symbols: 12}
