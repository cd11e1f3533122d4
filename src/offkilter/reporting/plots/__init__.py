"""Matplotlib plots. `offkilter.plot` is their public home."""
