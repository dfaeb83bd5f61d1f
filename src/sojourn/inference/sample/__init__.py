"""Drawing from the posterior."""
