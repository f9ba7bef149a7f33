name: tensord-lint
channels:
  - conda-forge
dependencies:
  - clang-tools=22
  - clang=22
  - ruff=0.16
  - shellcheck=0.11
