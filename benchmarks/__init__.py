"""Measurements of offkilter beside other libraries."""
