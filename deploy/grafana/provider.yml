apiVersion: 1
providers:
  - { name: nextact, type: file, options: { path: /etc/grafana/dashboards } }
