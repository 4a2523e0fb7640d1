"""The Gradio app: layout and wiring, no mathematics."""
