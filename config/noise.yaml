# A noise study for the default estimator: 3 × 2 × 2 = 12 cells for each subject, on two geometries.
#   tepi sweep subjects.tsv --grid config/noise.yaml --out noise --dry-run
# For a standard ECG, take out dropped_share: it is judged only with all its leads.
signals:
  added_noise_share: [0, 0.1, 0.3]
  dropped_share: [0, 0.3]
  withheld_share: 0
forward:
  electrode_error_mm: [0, 10]
