# tensord with the example models, Prometheus and Grafana, all on loopback.
name: tensord

services:
  tensord:
    build: ../..
    image: tensord:latest
    command: [--model-repository=/models, "--http-listen=[::]:8000"]
    ports: ["127.0.0.1:8000:8000", "127.0.0.1:8001:8001"]
    volumes: ["../../examples/models:/models:ro"]
    read_only: true
    cap_drop: [ALL]
    mem_limit: 1g
    stop_grace_period: 30s

  prometheus:
    image: prom/prometheus:v2.55.1
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../monitoring/alerts.yml:/etc/prometheus/alerts.yml:ro

  grafana:
    image: grafana/grafana:11.6.0
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /dashboards/tensord.json
    volumes:
      - ./datasource.yml:/etc/grafana/provisioning/datasources/prometheus.yml:ro
      - ../monitoring/dashboard.json:/dashboards/tensord.json:ro
