"""Models of the heartbeat."""
