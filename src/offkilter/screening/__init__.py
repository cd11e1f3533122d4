"""Finding the training rows that must not pass for normal."""
