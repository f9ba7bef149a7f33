# tensord beside an application, with tensors in shared memory. `tensorctl load`
# stands in for the application. A sidecar needs Kubernetes 1.29.
apiVersion: v1
kind: Pod
metadata:
  name: with-tensord
spec:
  restartPolicy: Never
  automountServiceAccountToken: false
  enableServiceLinks: false
  # Both run as one user, since clients create shared memory for their owner only.
  securityContext:
    runAsNonRoot: true
    runAsUser: 65532
    seccompProfile: {type: RuntimeDefault}
  initContainers:
    - name: tensord
      image: tensord:latest
      imagePullPolicy: IfNotPresent
      # This makes it a sidecar: up before the application, and down after it.
      restartPolicy: Always
      args:
        - --listen=unix:/run/tensord/grpc
        - --shared-memory
        - --model-repository=/opt/tensord/share/examples/models
      startupProbe:
        httpGet: {path: /readyz, port: 8002}
        periodSeconds: 1
        failureThreshold: 60
      resources:
        limits: {cpu: "1", memory: 512Mi}
      securityContext: &strict
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
      volumeMounts: &shared
        - {name: memory, mountPath: /dev/shm}
        - {name: socket, mountPath: /run/tensord}
  containers:
    - name: application
      image: tensord:latest
      imagePullPolicy: IfNotPresent
      command:
        - tensorctl
        - load
        - --server=unix:/run/tensord/grpc
        - --shared-memory
        - --model=letterbox
        - uint8[1080,1920,3]
      securityContext: *strict
      volumeMounts: *shared
  volumes:
    - name: memory
      emptyDir: {medium: Memory, sizeLimit: 256Mi}
    - name: socket
      emptyDir: {}
