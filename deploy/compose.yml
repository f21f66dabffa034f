# One machine: Apache Kafka, a worker, a trainer, Prometheus and Grafana. Ports open on loopback only.
name: nextact

x-nextact: &nextact
  build: { context: .., dockerfile: deploy/Dockerfile }
  restart: unless-stopped
  stop_grace_period: 1m
  environment:
    NEXTACT_BROKERS: kafka:19092
    NEXTACT_TARGET: ${NEXTACT_TARGET:-buy}
    NEXTACT_HTTP_TOKEN: ${NEXTACT_HTTP_TOKEN:?choose a token for the API and the dashboard}
  depends_on:
    kafka: { condition: service_healthy }

services:
  kafka:
    image: apache/kafka:3.9.1
    restart: unless-stopped
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_LISTENERS: INSIDE://:19092,HOST://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,HOST://localhost:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    healthcheck:
      test: ["CMD", "/opt/kafka/bin/kafka-broker-api-versions.sh", "--bootstrap-server", "kafka:19092"]
      interval: 10s
      retries: 12

  worker:
    <<: *nextact
    command: [worker]
    ports: ["127.0.0.1:8480:8480"]
    volumes: ["state:/state", "store:/store"]

  trainer:
    <<: *nextact
    command: [trainer]
    volumes: ["store:/store"]

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./prometheus:/etc/prometheus:ro"]

  grafana:
    image: grafana/grafana:12.1.0
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
    volumes:
      - ./grafana/datasource.yml:/etc/grafana/provisioning/datasources/nextact.yml:ro
      - ./grafana/provider.yml:/etc/grafana/provisioning/dashboards/nextact.yml:ro
      - ./grafana/dashboard.json:/etc/grafana/dashboards/nextact.json:ro

volumes:
  kafka:
  state:
  store:
