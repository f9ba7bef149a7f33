# As runtime.yaml, but for REST, since KServe routes to one port. Set `image` to where you pushed it.
apiVersion: serving.kserve.io/v1alpha1
kind: ServingRuntime
metadata:
  name: tensord-http
spec:
  annotations:
    prometheus.kserve.io/path: /metrics
    prometheus.kserve.io/port: "8002"
  # It lacks some operators, so a model must ask for this runtime by name.
  supportedModelFormats:
    - {name: onnx, autoSelect: false}
    - {name: tflite, autoSelect: false}
    - {name: huggingface, autoSelect: false}
  protocolVersions: [v2]
  containers:
    - name: kserve-container
      image: tensord:latest
      imagePullPolicy: IfNotPresent
      args:
        - --http-listen=[::]:8000
        - --model-repository=/mnt/models
        - --model-name={{.Name}}
        - --require-models
        - --drain-delay=5s
        - --drain-timeout=20s
      ports:
        - {name: http1, containerPort: 8000, protocol: TCP}
      # KServe's own probe would pass as soon as the port is open, before the model
      # has loaded.
      startupProbe:
        httpGet: {path: /readyz, port: 8002}
        periodSeconds: 1
        failureThreshold: 300
      livenessProbe:
        httpGet: {path: /healthz, port: 8002}
        timeoutSeconds: 5
      readinessProbe:
        httpGet: {path: /readyz, port: 8002}
        periodSeconds: 5
        timeoutSeconds: 4
      resources:
        requests: {cpu: "1", memory: 1Gi}
        limits: {cpu: "1", memory: 1Gi}
      securityContext:
        runAsNonRoot: true
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
        seccompProfile: {type: RuntimeDefault}
