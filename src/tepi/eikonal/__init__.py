"""The default estimator, `ensemble`: an eikonal model of the beat, whose parameters are fitted to the recording."""
