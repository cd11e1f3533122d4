"""The scorer that a method supplies, and its way from scores to verdicts."""
