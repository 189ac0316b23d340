"""Phantoms that differ from the estimators' models as real hearts do. They share no kernel or prior with them."""
