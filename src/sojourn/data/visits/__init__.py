"""From a table to a cohort's visits."""
