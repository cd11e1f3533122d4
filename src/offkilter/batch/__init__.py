"""Files larger than memory, pipes, and work sent to a Dask cluster."""
