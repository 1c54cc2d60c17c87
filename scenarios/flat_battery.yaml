description: On a microcontroller, does computing or the radio drain the battery?
duration_s: 30
policy: {kind: pssg, target_accuracy: 0.90}
nodes:
  - name: mcu
    hardware: mcu
    battery_j: 2
    link: &link {kind: constant, snr_db: 0, tx_power_dbm: 14}
  - name: npu
    hardware: npu
    battery_j: 2
    link: *link
