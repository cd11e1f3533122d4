"""From held-out scores and exact laws to p-values and limits."""
