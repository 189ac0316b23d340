# A noise sweep for the papers' filter: 4 × 3 = 12 cells for each subject.
#   tepi sweep subjects.tsv --grid config/sweep.yaml --out sweep --dry-run
# Add a value and give the same command again: only the new cells run.
# noise.yaml is a grid for the default estimator.
estimator: rrsr
filter:
  front_variance_ms: [0.1, 1, 10, 100]
  forward_error: [0.3, 1, 3]
