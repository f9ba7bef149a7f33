# The programs that `./dev test-deploy` and `./dev test-cluster` try the chart and
# the monitoring on.
name: tensord-deploy
channels:
  - conda-forge
dependencies:
  - kubernetes-helm=4
  - kubernetes-server=1.34
  - kubernetes-client=1.34
  - kubernetes-node=1.34
  - etcd=3
  - coredns=1
  - prometheus=2
  # It embeds the OpenTelemetry Collector's receiver.
  - otel-tui=0.7
