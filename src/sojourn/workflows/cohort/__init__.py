"""The cohort workflow: from a table of visits to everything that its report shows."""
