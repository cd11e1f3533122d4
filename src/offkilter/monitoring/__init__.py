"""Evidence about a table as a whole."""
