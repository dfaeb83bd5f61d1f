"""Continuous latent effects. Each has a prior, adds an offset to predictors, and can be drawn."""
