"""Judging the rows of a log against their own past."""
