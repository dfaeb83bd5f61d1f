"""Whether an engine finished its job."""
