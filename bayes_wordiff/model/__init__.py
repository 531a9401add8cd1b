"""The definition of the generative model. It holds no data and imports no sampling library.

`dynamics.py` lists the components, and is the place to start reading.
"""
