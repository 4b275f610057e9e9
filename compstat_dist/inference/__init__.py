"""What the method families share. Nothing here knows the engine, dask or zarr."""
