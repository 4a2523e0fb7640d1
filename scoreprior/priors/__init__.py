"""Score priors: nets that return the posterior mean of a clean image."""
