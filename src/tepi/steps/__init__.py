"""One small function per workflow rule."""
