# A whole pipeline to try out: Postgres, Debezium, Kafka, two workers and a second Postgres.
# Nothing here is secured, so every port is published on loopback only.
name: penstock

x-worker: &worker
  build: { context: .., dockerfile: docker/Dockerfile }
  init: true
  stop_grace_period: 30s
  depends_on:
    kafka: { condition: service_healthy }

x-worker-environment: &worker-environment
  CONNECT_BOOTSTRAP_SERVERS: kafka:9092
  CONNECT_GROUP_ID: penstock
  CONNECT_KEY_CONVERTER: org.apache.kafka.connect.json.JsonConverter
  CONNECT_VALUE_CONVERTER: org.apache.kafka.connect.json.JsonConverter

x-postgres: &postgres
  image: postgres:17
  environment: { POSTGRES_PASSWORD: example, POSTGRES_DB: shop }
  healthcheck:
    test: [CMD, pg_isready, -h, 127.0.0.1, -U, postgres]
    interval: 2s
    retries: 30

services:
  kafka:
    image: apache/kafka:4.3.1
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, 'kafka:9092', --list]
      interval: 10s
      retries: 12
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0

  source:
    <<: *postgres
    command: [postgres, -c, wal_level=logical]
    ports: ['127.0.0.1:5433:5432']
    volumes: ['./example/source.sql:/docker-entrypoint-initdb.d/source.sql:ro']

  target:
    <<: *postgres
    ports: ['127.0.0.1:5434:5432']

  debezium:
    image: ${DEBEZIUM_IMAGE:-debezium/connect:3.0.0.Final}
    depends_on:
      kafka: { condition: service_healthy }
    environment:
      BOOTSTRAP_SERVERS: kafka:9092
      GROUP_ID: debezium
      CONFIG_STORAGE_TOPIC: debezium-configs
      OFFSET_STORAGE_TOPIC: debezium-offsets
      STATUS_STORAGE_TOPIC: debezium-status

  worker-1:
    <<: *worker
    ports: ['127.0.0.1:8083:8083']
    volumes: ['spill-1:/var/lib/penstock/spill']
    environment:
      <<: *worker-environment
      CONNECT_REST_ADVERTISED_HOST_NAME: worker-1

  worker-2:
    <<: *worker
    ports: ['127.0.0.1:8084:8083']
    volumes: ['spill-2:/var/lib/penstock/spill']
    environment:
      <<: *worker-environment
      CONNECT_REST_ADVERTISED_HOST_NAME: worker-2

  # Creates the two connectors, and ends.
  connectors:
    image: curlimages/curl:8.11.1
    volumes: ['./example:/example:ro']
    depends_on:
      source: { condition: service_healthy }
      target: { condition: service_healthy }
      debezium: { condition: service_started }
      worker-1: { condition: service_healthy }
    entrypoint: [sh, -ec]
    command:
      - |
        put() { curl -fsS --retry 60 --retry-delay 2 --retry-all-errors -X PUT --json "@/example/$$1" "$$2"; }
        put debezium.json http://debezium:8083/connectors/shop/config
        put sink.json http://worker-1:8083/connectors/shop/config

  elasticsearch:
    profiles: [elasticsearch]
    image: elasticsearch:8.19.21
    ports: ['127.0.0.1:9200:9200']
    environment:
      discovery.type: single-node
      xpack.security.enabled: 'false'
      ES_JAVA_OPTS: -Xms512m -Xmx512m

  opensearch:
    profiles: [opensearch]
    image: opensearchproject/opensearch:3.5.0
    ports: ['127.0.0.1:9201:9200']
    environment:
      discovery.type: single-node
      DISABLE_SECURITY_PLUGIN: 'true'
      DISABLE_INSTALL_DEMO_CONFIG: 'true'
      OPENSEARCH_JAVA_OPTS: -Xms512m -Xmx512m

  mqtt:
    profiles: [mqtt]
    image: eclipse-mosquitto:2.0
    command: [mosquitto, -c, /mosquitto-no-auth.conf]
    ports: ['127.0.0.1:1883:1883']

  # HBase has no official image. Any will do that serves the REST gateway on port 8080.
  hbase:
    profiles: [hbase]
    image: ${HBASE_IMAGE:-dajobe/hbase}
    ports: ['127.0.0.1:8080:8080']

volumes:
  spill-1:
  spill-2:
