"""What the states are, who is in them, and how long they last."""
