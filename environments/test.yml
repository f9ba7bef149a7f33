# The clients and tools that the end-to-end tests call the server with. They stay
# apart from environment.yml because Python's packages pin another Protobuf.
name: tensord-test
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pytest=9
  - numpy=2
  - ml_dtypes=0.5
  - grpcio=1.80
  - onnx=1.21
  - tritonclient=2.46
  - scikit-image=0.26
  - pillow=12
  - geventhttpclient=2
  - python-rapidjson=1
  - grpcurl=1.9
  - pyyaml=6
  - pip
  - mypy=1.20
  # The engines that answers are compared with, as their makers build them.
  - pip:
      - ai-edge-litert==2.3.*
      - onnxruntime==1.32.*
      - opentelemetry-proto==1.*
      - tokenizers==0.23.*
