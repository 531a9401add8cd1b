"""The effects of the covariates, for both methods."""
