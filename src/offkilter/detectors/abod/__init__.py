"""Angle-based outlier detection."""
