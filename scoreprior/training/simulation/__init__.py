"""The scenes, cameras and noise that the bundled prior learns from."""
