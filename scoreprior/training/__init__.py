"""Training the bundled prior on clean photos under simulated noise."""
