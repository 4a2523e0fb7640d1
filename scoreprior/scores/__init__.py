"""The first paper's route: a score that is learned from noisy images alone."""
