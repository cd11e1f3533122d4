"""Compiled loops on plain arrays that several methods share, and the threads that run them."""
