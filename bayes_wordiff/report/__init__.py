"""The report of one or more fits: an HTML page, tables, figures and a methods section."""
