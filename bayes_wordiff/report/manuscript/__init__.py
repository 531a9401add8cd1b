"""The methods and results paragraphs of a manuscript."""
