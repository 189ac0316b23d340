"""From signals to a posterior."""
