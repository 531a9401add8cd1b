"""Threads, Dask partitions, atomic writes, progress, argument validation and text layout. No statistics."""
