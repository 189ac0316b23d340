# Compiled libraries that must share one BLAS and one MPI. The rest comes from pyproject.toml.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pip
  - libblas=*=*openblas
  - numpy
  - scipy
  - numba
  - mpich
  - mpi4py
  - petsc=*=*real*
  - petsc4py
