# First: mqctl add_user prometheus PASSWORD && mqctl set_user_tags prometheus monitoring
rule_files:
  - alerts.yml

scrape_configs:
  # One job for each installation. The rule WarrenDown looks for job names that start with "warren".
  - job_name: warren
    scrape_interval: 15s
    metrics_path: /metrics/per-object
    basic_auth:
      username: prometheus
      password_file: warren.password
    static_configs:
      - targets: ["127.0.0.1:15672"]
