description: Which policy is cheapest at equal accuracy, on a slowly fading link?
scenario:
  duration_s: 200
  nodes:
    - name: camera
      fps: 10
      link: {kind: constant, snr_db: 0, fading: {kind: rician, k_factor_db: 3, doppler_hz: 2}}
variants:
  fixed:
    policy: fixed
    grid: {policy.symbols: [4, 5, 6, 8, 10, 12, 16, 20, 24, 32, 48]}
  table:
    policy: table
    grid: {policy.target_accuracy: [0.8, 0.86, 0.88, 0.91]}
  pssg:
    policy: pssg
    grid: {policy.target_accuracy: [0.82, 0.86, 0.88]}
grid:
  nodes.camera.link.snr_db: [0, 4, 8]
compare_at: {accuracy: 0.88}
seeds: 5
