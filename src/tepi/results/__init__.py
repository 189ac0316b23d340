"""The typed result, its file, and older formats."""
