# For the Compose file.
global: {scrape_interval: 5s, evaluation_interval: 5s}
rule_files: [alerts.yml]
scrape_configs:
  - job_name: firn
    basic_auth: {username: admin, password: firn-local-secret}
    static_configs:
      - targets: ["firn1:9080", "firn2:9080", "firn3:9080"]
