"""Reading and writing files, column kinds, and encoding tables as arrays."""
