"""What is observed in each state."""
