"""The fitted model, and the stages that fit it."""
