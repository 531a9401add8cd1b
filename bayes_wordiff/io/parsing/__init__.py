"""Parsing and validation of headers, layouts, dates and numbers in tables."""
