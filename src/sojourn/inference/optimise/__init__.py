"""Finding the maximum of the objective."""
