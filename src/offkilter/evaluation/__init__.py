"""Measuring detectors against labels."""
