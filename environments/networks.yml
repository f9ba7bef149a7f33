# What exports whole networks, and the engines that they are compared on.
name: tensord-networks
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pytest=9
  - pytorch-cpu=2.13
  - torchvision=0.28
  - scikit-image=0.26
  - matplotlib-base=3
  - pip
  # Their makers' own builds, which carry their own Protobuf.
  - pip:
      - onnx==1.24.*
      - onnxruntime==1.32.*
      - onnxscript==0.7.*
      - openvino==2026.5.*
      - timm==1.0.*
      - transformers==5.27.*
      - tritonclient[grpc]==2.75.*
