"""Ways to integrate latent effects out."""
