"""Hotelling's T-squared and the Mahalanobis-Taguchi method."""
