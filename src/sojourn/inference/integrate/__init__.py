"""Integrating the latents out, in a way that is chosen by what they are."""
