"""A recording made ready for estimation."""
