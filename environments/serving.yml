# The servers that `./dev bench serving` compares tensord with. They stay apart
# from bench.yml because Triton's wheel needs NumPy 1.
name: tensord-serving
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pip
  - pip:
      - grpcio==1.86.*
      - nvidia-pytriton==0.7.0
      - onnx==1.21.*
      - onnxruntime==1.32.*
