"""Compiled loops on plain arrays, and the helper that spreads work over threads."""
