"""Activation, duration and scar, read from a posterior."""
