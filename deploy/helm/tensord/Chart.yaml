apiVersion: v2
name: tensord
description: A gRPC server for the tensor work around a model
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
