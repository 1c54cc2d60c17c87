description: Should a battery camera on LoRa send a label, features or a picture?
scenario:
  duration_s: 1814400  # three weeks
  model: fashion-split
  phy: {kind: lora, spreading_factor: 9, chip: sx1261}
  medium: aloha
  policy: {target_accuracy: 0.96}
  nodes:
    - name: trap
      count: 10
      triggers: {per_day: 50}
      # Trousers stand in for empty frames, and coats for a rare animal.
      mix: {Trouser: 0.6, Coat: 0.05}
      silence: Trouser
      hardware: stm32u575
      battery: {capacity_mah: 2500, voltage_v: 3}
      link: {kind: constant, snr_db: 0, tx_power_dbm: 14}
variants:
  Label: {scheme: label, policy: {kind: fixed, entry: label}, nodes.trap.silence: null}
  Label unless empty: {scheme: label, policy: {kind: fixed, entry: label}}
  Features unless empty: {scheme: semantic, policy: {kind: fixed, entry: features_115}}
  Either when unsure: {scheme: semantic}
  Picture when unsure: {scheme: label_or_webp}
  Picture in one packet: {scheme: {kind: webp, max_bytes: 115}}
  Picture: {scheme: webp}
show: [recall.Coat, lifetime_days, duty_cycle]
seeds: 1
