global:
  # If you change this, change timeInterval in grafana/provisioning/datasources/prometheus.yml too.
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: streamlearn
    static_configs:
      - targets: ["streamlearn:9807"]
