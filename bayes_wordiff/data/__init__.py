"""The corpus, and its preprocessing into the `Selection` of masked counts and corpus size that a fit uses."""
