# Two replicas of every service, three Kafka brokers, and PostgreSQL with a synchronous standby. For Redis, add
# sentinel.yml or cluster.yml:
#
#   export COMPOSE_FILE=docker-compose.yml:infra/compose/ha.yml:infra/compose/sentinel.yml
#   docker compose up
#
# To fail PostgreSQL over, which the services follow by themselves:
#
#   docker compose kill postgres && docker compose exec postgres-standby pg_ctl promote
#
# The old primary must then stay down: start afresh with `docker compose down --volumes`.
name: seckill-ha

x-service: &service
  scale: 2
  environment:
    SECKILL_POSTGRES_URL: &postgres postgres://seckill:seckill@postgres:5432,postgres-standby:5432/seckill
    SECKILL_POSTGRES_REPLICA_URL: postgres://seckill:seckill@postgres-standby:5432/seckill
    SECKILL_KAFKA_BROKERS: kafka:9092,kafka-2:9092,kafka-3:9092
    SECKILL_KAFKA_REPLICATION: "3"
  depends_on:
    postgres-standby: &healthy {condition: service_healthy}
    kafka-2: *healthy
    kafka-3: *healthy

x-check: &check {interval: 10s, timeout: 3s, retries: 3, start_period: 2m}

x-quorum: &quorum
  KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093,2@kafka-2:9093,3@kafka-3:9093
  KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "3"
  KAFKA_DEFAULT_REPLICATION_FACTOR: "3"
  KAFKA_MIN_INSYNC_REPLICAS: "2"

x-broker: &broker
  image: apache/kafka:4.2.0
  env_file: infra/kafka/broker.env
  healthcheck: {<<: *check, test: [CMD, bash, -c, ": </dev/tcp/127.0.0.1/9092"]}

services:
  gateway: *service
  order: *service
  stock: *service
  coupon: *service
  notify: *service
  loadtest:
    environment: {SECKILL_POSTGRES_URL: *postgres}

  kafka:
    environment: *quorum
  kafka-2:
    <<: *broker
    environment: {<<: *quorum, KAFKA_NODE_ID: "2", KAFKA_ADVERTISED_LISTENERS: "PLAINTEXT://kafka-2:9092"}
    volumes: [kafka-2:/var/lib/kafka/data]
  kafka-3:
    <<: *broker
    environment: {<<: *quorum, KAFKA_NODE_ID: "3", KAFKA_ADVERTISED_LISTENERS: "PLAINTEXT://kafka-3:9092"}
    volumes: [kafka-3:/var/lib/kafka/data]

  postgres:
    volumes: [./infra/postgres/primary.sh:/docker-entrypoint-initdb.d/primary.sh:ro]
  postgres-standby:
    image: postgres:18.6
    user: postgres
    entrypoint: [sh, /standby.sh]
    environment: {PRIMARY_URL: "postgres://seckill:seckill@postgres:5432"}
    volumes: [postgres-standby:/var/lib/postgresql, ./infra/postgres/standby.sh:/standby.sh:ro]
    healthcheck: {<<: *check, test: pg_isready -h 127.0.0.1 -U seckill}
    depends_on: {postgres: *healthy}

volumes:
  kafka-2:
  kafka-3:
  postgres-standby:
