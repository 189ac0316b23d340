"""Beats that were never recorded, from the heart that a result keeps."""
