"""Intervals for a point estimate."""
