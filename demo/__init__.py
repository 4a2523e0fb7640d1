"""The Gradio app: layout and wiring, no mathematics. `screen.py` is the place to start."""

import spaces  # noqa: F401  # on ZeroGPU, it must come before anything asks torch for CUDA
