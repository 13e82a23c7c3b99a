name: Test, build and publish

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

env:
  # PyTorch's CPU build, in place of several gigabytes of CUDA libraries.
  PIP_FIND_LINKS: https://download.pytorch.org/whl/cpu/torch/

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        session: [tests, lowest]
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      - run: python -m pip install nox
      - run: nox -s ${{ matrix.session }}

  build:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    permissions:
      contents: read
      pages: read
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      - run: python -m pip install nox
      - id: pages
        if: github.ref == 'refs/heads/main'
        uses: actions/configure-pages@v6
      # Pages link to this repository, and the notebooks that they offer link back to the site.
      - run: nox -s book pages
        env:
          FAIRREPRO_SITE_URL: ${{ steps.pages.outputs.base_url }}
      # This leaves out dotfiles. No page links to one, and this route does not run Jekyll.
      - uses: actions/upload-pages-artifact@v5
        with:
          path: book/_build/html

  deploy:
    if: github.ref == 'refs/heads/main'
    needs: [test, build]
    runs-on: ubuntu-latest
    concurrency: pages
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deployment.outputs.page_url }}
    steps:
      - id: deployment
        uses: actions/deploy-pages@v5
