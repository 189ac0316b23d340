"""Where ensemble arithmetic runs."""
