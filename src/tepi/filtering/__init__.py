"""Sigma-point filtering of any dynamics: the loop, and the reduced-rank filter that both methods use."""
