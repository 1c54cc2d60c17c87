description: What does 90% accuracy cost under each policy, on a slowly fading link?
scenario:
  duration_s: 200
  policy: {target_accuracy: 0.90}
  estimate: {pilots: 32}
  nodes:
    - name: camera
      fps: 10
      link: {kind: constant, snr_db: 0, fading: {kind: rician, k_factor_db: 3, doppler_hz: 2}}
grid:
  policy: [table, pssg, {kind: fixed, symbols: 12}]
  nodes.camera.link.snr_db: [-3, 0, 3, 6, 9, 12]
seeds: 5
