"""Priors, which return the posterior mean of a clean image, and scores learned from noisy ones."""
