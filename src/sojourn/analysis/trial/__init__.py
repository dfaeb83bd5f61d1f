"""Randomised trials: comparing arms, and simulating the next trial."""
