# An example for Compose's network. In Kubernetes, the chart's pods carry the usual prometheus.io annotations.
global:
  scrape_interval: 15s
  evaluation_interval: 15s
rule_files: [alerts.yaml]
scrape_configs:
  - job_name: hookrun
    static_configs:
      - targets: ["ingress:9090", "dispatcher:9090"]
