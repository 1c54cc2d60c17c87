description: Does the compression rate follow a fading link, and does accuracy hold meanwhile?
model: fashion-split
seed: 1
duration_s: 30
keep_pictures: 300
policy: {kind: pssg, target_accuracy: 0.90}
estimate: {age_s: 0.002, error_db: 1}
nodes:
  - name: walker  # from 3 m to 24 m and back, on a weak transmitter
    fps: 20
    mobility: {kind: waypoints, points_m: [[3, 0], [24, 0], [3, 0]], speed_mps: 1.4}
    link:
      kind: radio
      frequency_hz: 433e6
      tx_power_dbm: -20
      gain_db: -21
      path_loss_exponent: 3
      fading: rayleigh
  - name: gate
    fps: 5
    link: {kind: constant, snr_db: 0}
  - name: roof
    fps: 5
    link:
      kind: steps
      steps: [{time_s: 0, snr_db: 8}, {time_s: 10, snr_db: -5}, {time_s: 20, snr_db: 3}]
