"""Measures of a result, and its scores against known answers."""
