"""The default detector and its members."""
