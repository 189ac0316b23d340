# The method of Wang and colleagues, IEEE TMI 2013: the full-rank filter in two cycles, on an isolated heart. Add
# `--estimator rrsr` for a whole cohort. docs/method.md lists the departures that stay on, and what each is worth.
estimator: ukf
points: 2084
forward:
  surroundings: isolated
filter:
  initial_variance: 0.0001
  snr_db: 20
  cycles: 2
