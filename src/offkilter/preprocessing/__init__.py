"""Fitted transforms that any method may sit behind."""
