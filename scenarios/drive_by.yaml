description: At 50 km/h the SNR estimate is stale. Which policy still holds 88%?
duration_s: 30
policy: {target_accuracy: 0.88}
estimate: {age_s: 0.005}
nodes:
  - name: pssg
    fps: 30
    mobility: &road {kind: waypoints, points_m: [[-208, 20], [208, 20]], speed_mps: 13.9}
    link: &radio
      kind: radio
      frequency_hz: 2.4e9
      tx_power_dbm: -2
      path_loss_exponent: 2.7
      fading: {kind: rician, k_factor_db: 3}
  - {name: table, fps: 30, mobility: *road, link: *radio, policy: table}
  - {name: incremental, fps: 30, mobility: *road, link: *radio, policy: incremental}
