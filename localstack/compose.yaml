# Three brokers with a bucket, Prometheus and Grafana. In this folder:
#
#   docker compose up --build                              on MinIO
#   docker compose --env-file localstack.env up --build    on LocalStack's S3, with the AWS driver
#
# Kafka is on 127.0.0.1:9092, the console on :9080 (admin, firn-local-secret), Prometheus on :9090
# and Grafana on :3000. The passwords here are public, so every port stays on loopback.
name: firn

x-settings: &settings
  FIRN_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
  FIRN_CONTROLLER_QUORUM_VOTERS: 1@firn1:9093,2@firn2:9093,3@firn3:9093
  FIRN_CLUSTER_SECRET: firn-local-cluster-secret
  FIRN_HTTP_LISTENER: 0.0.0.0:9080
  FIRN_HTTP_ALLOWED_HOSTS: firn1,firn2,firn3
  FIRN_BOOTSTRAP_USER: admin
  FIRN_BOOTSTRAP_PASSWORD: firn-local-secret
  FIRN_BUCKET_URL: s3://firn/local
  FIRN_BUCKET_ENDPOINT: ${S3_ENDPOINT:?}
  FIRN_BUCKET_DRIVER: ${S3_DRIVER:?}
  AWS_ACCESS_KEY_ID: firn-local
  AWS_SECRET_ACCESS_KEY: firn-local-secret
  AWS_EC2_METADATA_DISABLED: "true"

x-broker: &broker
  build: ..
  stop_grace_period: 60s
  depends_on:
    minio: {condition: service_started, required: false}
    localstack: {condition: service_healthy, required: false}

services:
  firn1:
    <<: *broker
    environment: {<<: *settings, FIRN_NODE_ID: "1", FIRN_ADVERTISED_LISTENERS: "PLAINTEXT://127.0.0.1:9092"}
    ports: ["127.0.0.1:9092:9092", "127.0.0.1:9080:9080"]
    volumes: ["firn1-${S3_DRIVER}:/data"]
  firn2:
    <<: *broker
    environment: {<<: *settings, FIRN_NODE_ID: "2", FIRN_ADVERTISED_LISTENERS: "PLAINTEXT://127.0.0.1:9192"}
    ports: ["127.0.0.1:9192:9092"]
    volumes: ["firn2-${S3_DRIVER}:/data"]
  firn3:
    <<: *broker
    environment: {<<: *settings, FIRN_NODE_ID: "3", FIRN_ADVERTISED_LISTENERS: "PLAINTEXT://127.0.0.1:9292"}
    ports: ["127.0.0.1:9292:9092"]
    volumes: ["firn3-${S3_DRIVER}:/data"]

  minio:
    profiles: [minio]
    image: minio/minio:RELEASE.2025-01-20T14-49-07Z
    entrypoint: [sh, -c, "mkdir -p /data/firn && exec minio server /data"]
    environment: {MINIO_ROOT_USER: firn-local, MINIO_ROOT_PASSWORD: firn-local-secret, MINIO_UPDATE: "off"}
    ports: ["127.0.0.1:9000:9000"]
    volumes: ["minio:/data"]

  # It forgets its bucket when it stops, so end this profile with: down --volumes
  localstack:
    profiles: [localstack]
    image: localstack/localstack:4.7.0
    environment: {SERVICES: s3, DISABLE_EVENTS: "1"}
    healthcheck:
      test: awslocal s3api head-bucket --bucket firn || awslocal s3 mb s3://firn
      interval: 5s
      retries: 20
    ports: ["127.0.0.1:4566:4566"]

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./monitoring:/etc/prometheus:ro"]

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/firn.json
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./monitoring/dashboard.json:/etc/grafana/firn.json:ro
      - ./monitoring/datasource.yml:/etc/grafana/provisioning/datasources/firn.yml:ro

volumes: {minio: {}, firn1-minio: {}, firn2-minio: {}, firn3-minio: {}, firn1-aws: {}, firn2-aws: {}, firn3-aws: {}}
