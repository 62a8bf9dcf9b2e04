apiVersion: 1
providers:
  - {name: Keenwatch, type: file, options: {path: /etc/grafana/dashboards}}
