"""Zarr v3 stores with atomic commits and one writer."""
