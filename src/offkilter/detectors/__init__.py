"""The detector contract, then one method a file."""
