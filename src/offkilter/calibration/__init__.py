"""Which rows to hold out, and the way from their scores to p-values and limits."""
