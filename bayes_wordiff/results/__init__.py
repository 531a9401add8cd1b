"""The result of a fit: its estimates, diagnostics, summary and file formats."""
