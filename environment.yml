# conda env create -f environment.yml && conda activate fairrepro && python -m tools.build
name: fairrepro
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.14
  - filelock>=3.24.2
  - ipykernel>=7.3
  - ipython>=9.6
  - jinja2>=3.1.6
  - joblib>=1.5.2
  - jupyter_client>=8.10
  - jupytext>=1.17
  - lazy-loader>=0.4
  - matplotlib-base>=3.10.5
  - narwhals>=2.10.1
  - nbclient>=0.10.2
  - nbformat>=5.10.4
  - numba>=0.63
  - numpy>=2.3.2
  - pandas>=2.3.3
  - papermill>=2.7
  - platformdirs>=4.4
  - pyarrow>=22
  - pytorch-cpu>=2.9
  - pyzmq>=27
  - scipy>=1.16.1
  - seaborn>=0.13.2
  - threadpoolctl>=3.5
  - tqdm>=4.66
  - traitlets>=5.14.3
  # The book
  - jupyter-book>=1.0.4,<2
  - pip
  - pip:
      - sphinx-codeautolink>=0.20
      - sphinx-mathjax-offline>=0.0.2
      - SurvSet>=0.2.11
      - --editable . # brings scikit-survival, scikit-learn, cmaes, fairlearn and the file readers
