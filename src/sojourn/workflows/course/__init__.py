"""The choice between a smooth personal course, stages on top of it, and states alone."""
