site_name: scoreprior
site_description: Image denoising with score functions
theme:
  name: material
  font: false
  features: [content.code.copy]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
nav:
  - Getting started: index.md
  - Python: python.md
  - Files and the command line: files.md
  - Noise models: noise.md
  - The prior: prior.md
  - Benchmarks: benchmarks.md
  - Limits: limits.md
markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - pymdownx.snippets:
      check_paths: true
  - toc:
      permalink: true
validation:
  anchors: warn
