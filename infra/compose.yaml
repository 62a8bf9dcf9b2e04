# Keenwatch with traces and dashboards. Every port is published on loopback only.
name: keenwatch

services:
  keenwatch:
    image: keenwatch:cpu
    build: {context: .., dockerfile: infra/Dockerfile, target: cpu}
    environment:
      KEENWATCH_TOKEN: ${KEENWATCH_TOKEN:?set it to 16 or more random characters}
      OTEL_EXPORTER_OTLP_ENDPOINT: http://collector:4317
    ports: ["127.0.0.1:50051:50051", "127.0.0.1:8080:8080"]
    volumes: ["data:/data", "models:/models"]
    shm_size: 1gb  # Ray's object store.
    init: true
    stop_grace_period: 30s
    restart: unless-stopped

  collector:
    image: otel/opentelemetry-collector:0.111.0
    volumes: ["./collector.yaml:/etc/otelcol/config.yaml:ro"]
    restart: unless-stopped

  jaeger:
    image: jaegertracing/all-in-one:1.62.0
    command: ["--memory.max-traces=100000"]
    ports: ["127.0.0.1:16686:16686"]
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.5.0
    command: ["--config.file=/etc/prometheus/prometheus.yaml", "--storage.tsdb.path=/prometheus"]
    volumes: ["./prometheus:/etc/prometheus:ro", "metrics:/prometheus"]
    secrets: [token]
    ports: ["127.0.0.1:9090:9090"]
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${KEENWATCH_TOKEN}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/keenwatch.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
    volumes:
      - ./grafana/datasources.yaml:/etc/grafana/provisioning/datasources/keenwatch.yaml:ro
      - ./grafana/dashboards.yaml:/etc/grafana/provisioning/dashboards/keenwatch.yaml:ro
      - ./grafana/dashboard.json:/etc/grafana/dashboards/keenwatch.json:ro
    ports: ["127.0.0.1:3000:3000"]
    restart: unless-stopped

secrets:
  token: {environment: KEENWATCH_TOKEN}

volumes:
  data:
  models:
  metrics:
