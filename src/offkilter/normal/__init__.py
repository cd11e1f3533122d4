"""What every method learns about normal rows: moments, features and the support."""
