global:
  scrape_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: nextact
    static_configs:
      - targets: ["worker:8480", "trainer:8480"]
