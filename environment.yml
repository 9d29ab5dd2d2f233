# pyproject.toml lists the dependencies. This adds Python, and a PyTorch without gigabytes of CUDA.
name: rlcourse
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pytorch-cpu=2.13
  - numpy
  - pip
  - pip:
      - -e .
