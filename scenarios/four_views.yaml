description: Four cameras see a quadrant each of one CIFAR-10 image. How little airtime names it?
duration_s: 30
model: cifar10-views
fusion: turns
policy: {target_accuracy: 0.82}
nodes:
  - name: camera
    count: 4
    link: {kind: constant, snr_db: 0}
