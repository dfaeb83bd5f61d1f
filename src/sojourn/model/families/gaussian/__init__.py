"""Outcomes that are jointly normal in each state."""
