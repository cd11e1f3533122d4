"""Moments, Gaussians, distributions and multiple testing, on plain arrays."""
