format_version: 1
description: ''
seed: 1
duration_s: 1.0
model: fashion
data: fashion-sample
seen_images: skip
device: auto
policy: {target_accuracy: 0.9, kind: table, margin_db: 0.0}
scheme: {kind: semantic}
estimate: {kind: measured, age_s: 0.005, error_db: 1.0, pilots: 8}
medium: {symbol_rate_hz: null, header_bits: 8, control_gap_db: 3.0, queue_frames: 16,
  deadline_s: null, edge_delay_s: 0.001, kind: tdma, guard_symbols: 2, max_load: 0.9}
feedback: {delay_s: 0.0005, bits: 1, loss: 0.01}
interference: []
edge_position_m: [0.0, 0.0]
nodes:
- name: gate
  count: 1
  fps: 10.0
  capture: periodic
  link:
    fading: {doppler_hz: null, min_doppler_hz: 1.0, kind: rician, k_factor_db: 6.0}
    frequency_hz: 2400000000.0
    tx_power_dbm: 0.0
    kind: constant
    snr_db: 3.0
  mobility: null
  policy: null
  scheme: null
  estimate: null
  hardware: {capture_j: 0.0001, radio_w: 0.015, amplifier_efficiency: 0.25, wake_s: 0.0005,
    beacon_s: 0.0002, kind: npu, macs_per_s: 100000000000.0, compute_w: 1.0, idle_w: 0.001}
  battery_j: 27000.0
  join_s: 0.0
  sleep_s: []
  fail_s: null
- name: van
  count: 1
  fps: 10.0
  capture: periodic
  link: {fading: null, frequency_hz: 2400000000.0, tx_power_dbm: 0.0, kind: radio,
    bandwidth_hz: null, noise_figure_db: 7.0, gain_db: 0.0, path_loss_exponent: 2.0,
    reference_m: 1.0, shadowing_db: 0.0, shadowing_m: 20.0}
  mobility:
    kind: static
    position_m: [300.0, 0.0]
    radius_m: 0.0
  policy: null
  scheme: null
  estimate: null
  hardware: {capture_j: 0.0001, radio_w: 0.015, amplifier_efficiency: 0.25, wake_s: 0.0005,
    beacon_s: 0.0002, kind: npu, macs_per_s: 100000000000.0, compute_w: 1.0, idle_w: 0.001}
  battery_j: 27000.0
  join_s: 0.0
  sleep_s: []
  fail_s: 0.8
sensor_processes: null
heartbeat_timeout_s: 10.0
reply_timeout_s: 300.0
provenance:
  model_fingerprint: 00aea32798302efc
  data_fingerprint: d53f108108b0351e
  versions: {ssac: 0.1.0, python: 3.11.7, numpy: 2.4.6, onnxruntime: 1.32.0, pillow: 13.0.0,
    simpy: 4.1.2, torch: 2.14.1}
