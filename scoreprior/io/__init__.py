"""Image files: their formats, safe writing, and `denoise_file`."""
