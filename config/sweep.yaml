# A noise sweep for the papers' filter: 4 × 3 = 12 cells for each subject.
#   tepi sweep subjects.tsv --grid config/sweep.yaml --out sweep --estimator rrsr --dry-run
# Add a value and give the same command again: only the new cells run.
# For the default estimator, sweep ensemble.least_model_error instead, say over [0.02, 0.04, 0.08].
filter:
  front_variance_ms: [0.01, 0.1, 1, 10]
  forward_error: [0.1, 0.3, 1]
