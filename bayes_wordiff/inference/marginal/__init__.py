"""The marginal method, which integrates out the paths and the word parameters under a Gaussian likelihood."""
