"""Where arithmetic runs: devices, ranks, the distributed covariance and checkpoints. It knows no physiology."""
