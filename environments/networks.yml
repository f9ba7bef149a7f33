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
      - sentence-transformers==6.3.*
      - timm==1.0.*
      - transformers==5.27.*
      - tritonclient[grpc,http]==2.75.*
      # Stock clients of the HTTP API, and the Python server that it is timed against.
      - cohere==7.4.*
      - langchain-openai==1.8.*
      - openai==3.76.*
      - uvicorn[standard]==0.*
