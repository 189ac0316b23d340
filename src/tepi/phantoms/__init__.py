"""Synthetic subjects with known answers."""
