apiVersion: v2
name: tensord
description: A CPU inference server for ONNX and TFLite
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
