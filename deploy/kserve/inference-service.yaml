apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata:
  name: letterbox
spec:
  predictor:
    model:
      runtime: tensord
      modelFormat: {name: onnx}
      protocolVersion: grpc-v2
      storageUri: pvc://models/letterbox
