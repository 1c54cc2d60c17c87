description: Can one 40 kBd channel carry 100 cameras at 85% accuracy?
duration_s: 30
policy: {kind: pssg, target_accuracy: 0.85}
medium: {kind: tdma, symbol_rate_hz: 40e3, deadline_s: 0.5}
nodes:
  - name: camera
    count: 100
    fps: 10
    mobility: {radius_m: 120}
    link:
      kind: radio
      frequency_hz: 868e6
      tx_power_dbm: -22
      path_loss_exponent: 3.2
      shadowing_db: 4
      fading: {kind: rician, k_factor_db: 10}
