"""Poisson and negative binomial counts, with covariates and drift."""
