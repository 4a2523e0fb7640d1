"""The nets that ship with the package."""
