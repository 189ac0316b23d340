"""The papers' estimators, `ukf`, `rrsr` and `dual`: sigma-point filters on the Aliev-Panfilov model."""
