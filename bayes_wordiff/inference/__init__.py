"""Posterior inference. This is the only package that imports PyMC or PyTensor, and only for `build_model`.

`fitting.py` has the public functions, and `base.py` the interface that `latent` and `marginal` implement.
"""
