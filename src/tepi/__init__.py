"""Transmural electrophysiological imaging."""

__version__ = "0.1.0"
