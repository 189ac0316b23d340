"""The wall, its ventricles, fibres and segments, and the points that stand for it."""
