"""Joint estimation of the tissue and the beat, by sigma points over the tissue's parameters."""
