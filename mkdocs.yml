site_name: scoreprior
site_description: Image denoising with score functions
site_url: !ENV [SCOREPRIOR_SITE, ""]
repo_url: !ENV [SCOREPRIOR_REPO, ""]
edit_uri: ""
use_directory_urls: false  # so that the links also work from disk
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections, navigation.footer]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
extra_css: [style.css]
hooks: [scripts/website/hooks.py]
watch: [notebooks, scoreprior]
plugins:
  - search:
      # Words also end at punctuation, but 1.10 and Gamma.invert are each one word.
      separator: '[\s\-,;:=\[\]()"/]+|\.(?!\w)|(?<![A-Z]\w*)\.(?!\d)'
  - mkdocstrings:
      handlers:
        python:
          options:
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_root_heading: true
            show_root_full_path: false
            show_bases: false
nav:
  - Getting started: index.md
  - Manual:
      - The demo: demo.md
      - Python: python.md
      - Files and the command line: files.md
      - Noise models: noise.md
      - Learned scores: scores.md
      - ScoreDVI: scoredvi.md
      - The bundled prior: prior.md
  - How to:
      - Your own noise model: own-noise.md
      - Your own prior: own-prior.md
      - DICOM, NIfTI, FITS and raw: other-formats.md
      - Rerun the papers' experiments: experiments.md
      - Deploy the Space: space.md
      - Working on scoreprior: development.md
  - The course:
      - 0. Five minutes: course/00_five_minutes.md
      - 1. Tweedie's formula: course/01_tweedie.md
      - 2. Inverting the score: course/02_inversion.md
      - 3. Gamma and Poisson: course/03_exponential_families.md
      - 4. Rayleigh, and your own: course/04_rayleigh.md
      - 5. Correlated and mixed: course/05_structured_noise.md
      - 6. Learning a score: course/06_learning_a_score.md
      - 7. Diffusion models: course/07_diffusion.md
      - 8. Score priors: course/08_score_priors.md
      - 9. The ELBO: course/09_elbo.md
      - 10. ScoreDVI on a photo: course/10_scoredvi.md
      - 11. Following the score: course/11_sampling.md
      - 12. One denoiser, many problems: course/12_inverse_problems.md
      - 13. Inside the net: course/13_inside_the_net.md
      - Equations: equations.md
      - Errata: errata.md
  - Reference:
      - API: api.md
      - Architecture: architecture.md
      - Benchmarks: benchmarks.md
      - Limits: limits.md
markdown_extensions:
  - attr_list
  - md_in_html
  - pymdownx.arithmatex:
      generic: true
  - pymdownx.highlight
  - pymdownx.superfences
  - pymdownx.snippets:
      check_paths: true
  - toc:
      permalink: true
validation:
  anchors: warn
