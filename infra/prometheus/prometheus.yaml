global: {scrape_interval: 5s, evaluation_interval: 5s}
rule_files: [rules.yaml]
scrape_configs:
  # Any one address gives the whole system's metrics. Scraping two would count everything twice.
  - job_name: keenwatch
    authorization: {credentials_file: /run/secrets/token}
    static_configs:
      - targets: ["keenwatch:8080"]
