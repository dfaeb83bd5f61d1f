"""Whether the model accounts for the data."""
