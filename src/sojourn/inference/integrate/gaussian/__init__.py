"""Personal effects on Gaussian outcomes, which are normal given the path."""
