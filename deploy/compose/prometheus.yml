global:
  scrape_interval: 5s
  evaluation_interval: 5s
rule_files:
  - /etc/prometheus/rules.yaml
scrape_configs:
  - job_name: arbiterd
    static_configs:
      - targets: ["arbiterd:7471"]
