"""From a table to a seizure diary."""
