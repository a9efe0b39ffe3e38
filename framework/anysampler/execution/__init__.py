"""Running a plan: here, on local processes or on Dask."""
