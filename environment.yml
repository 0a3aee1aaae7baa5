# All that the build and the tests need, for people without root or Debian:
#   micromamba create -y -p ./build-env -f environment.yml && micromamba run -p ./build-env ./dev test
channels: [conda-forge]
dependencies:
  - cxx-compiler
  - c-compiler
  - binutils
  - cmake>=3.22
  - ninja
  - ccache
  - antlr=4.13
  - antlr-cpp-runtime=4.13
  - cli11
  - doctest
  - fmt
  - libabseil
  - libhwy
  - libonnx
  - libprotobuf
  - libzip
  - nlohmann_json
  - openblas
  - xxhash
  # For the tests, and for drawings.
  - graphviz
  - libboost-devel
  - python
