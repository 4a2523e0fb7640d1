# Publishes to a branch, since Colab opens notebooks from a repository and not from a site.
name: Publish the site

on:
  push:
    branches: [main]
  workflow_dispatch:

permissions:
  contents: write

concurrency:
  group: site
  cancel-in-progress: true

jobs:
  publish:
    runs-on: ubuntu-latest
    timeout-minutes: 40
    env:
      SCOREPRIOR_REPO: ${{ github.server_url }}/${{ github.repository }}
      SCOREPRIOR_SITE: ${{ vars.SCOREPRIOR_SITE || format('https://{0}.github.io/{1}/', github.repository_owner, github.event.repository.name) }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      - run: make docs
      - name: Replace the branch gh-pages
        run: |
          git config user.name "$GITHUB_ACTOR"
          git config user.email "$GITHUB_ACTOR@users.noreply.github.com"
          .venv/bin/ghp-import --no-jekyll --no-history --force --push site
