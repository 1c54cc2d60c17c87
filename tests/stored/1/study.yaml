format_version: 1
scenario:
  duration_s: 1
  medium: tdma
  nodes:
    - {name: gate, link: {kind: constant, snr_db: 3, fading: rician}}
    - {name: van, mobility: {position_m: [300, 0]}, link: {kind: radio}, fail_s: 0.8}
grid: {policy: [table, incremental]}
seeds: 1
