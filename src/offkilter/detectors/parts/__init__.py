"""The inner workings of single methods."""
