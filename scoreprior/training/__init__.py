"""One loop, which trains a prior on clean photos or a score on noisy images."""
