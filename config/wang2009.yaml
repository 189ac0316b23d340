# The method of Wang and colleagues, CVPR 2009: reduced-rank filters for the potential and for excitability, with
# action potentials that differ across the wall. The paper gives no thresholds for the layers, so these are TEPI's.
# docs/method.md lists the departures that stay on, and what each is worth.
estimator: dual
dual:
  prior_width: 0.3
model:
  endocardial_a: 0.15
  a: 0.14
  epicardial_a: 0.16
