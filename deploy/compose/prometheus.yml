global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: tensord
    static_configs:
      - targets: ["tensord:8002"]
