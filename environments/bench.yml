# The programs that the benchmarks compare tensord with.
name: tensord-bench
channels:
  - conda-forge
dependencies:
  - python=3.13
  - numpy=2
  - pytorch-cpu=2.14
  - matplotlib-base=3
  - pip
  # Their makers' own builds, which carry their own Protobuf.
  - pip:
      - grpcio==1.80.*
      - onnx==1.21.*
      - onnxruntime==1.31.*
      - openvino==2026.4.*
