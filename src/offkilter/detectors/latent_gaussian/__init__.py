"""The latent Gaussian model."""
