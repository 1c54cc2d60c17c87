# A day passes here, so run it with --fast.
description: Do 40 camera traps within 5 km get their labels to one LoRa gateway?
duration_s: 86400
scheme: label
policy: {target_accuracy: 0.85}
phy: {kind: lora, channels: 3, chip: sx1261}
medium: aloha
edge_power_dbm: 14
nodes:
  - name: trap
    count: 40
    triggers: {per_day: 200}
    hardware: stm32u575
    mobility: {radius_m: 5000}
    link:
      kind: radio
      frequency_hz: 868e6
      tx_power_dbm: 14
      noise_figure_db: 6
      path_loss_exponent: 2.9
      shadowing_db: 4
      fading: {kind: rician, k_factor_db: 10, doppler_hz: 0.1}
