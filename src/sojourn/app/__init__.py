"""`sojourn app`: a local page in front of the commands."""
