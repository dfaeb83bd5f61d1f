"""Outcomes that take one of a few categories, ordered or not."""
