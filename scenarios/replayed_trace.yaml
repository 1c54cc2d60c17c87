description: What does a logged link cost? This log is synthetic, and has gaps as real ones do.
duration_s: 60
policy: {kind: pssg, target_accuracy: 0.90}
nodes:
  - name: van
    fps: 10
    link: {kind: trace, path: synthetic_drive.csv, column: SNR, time_column: Timestamp}
