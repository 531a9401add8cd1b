"""Conversion of files, tables, documents and downloads to a `Corpus`."""
