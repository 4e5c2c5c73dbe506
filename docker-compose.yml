# The whole of Seckill, in demo mode.
#
#   docker compose up                            buyers on http://localhost:8080, the control room on port 8081
#   docker compose run --rm --no-deps loadtest   a flash sale, then its audit; further words are `seckill`'s
#   docker compose up --scale order=3            nginx, callers and Prometheus find new replicas by DNS
#
# Published ports are on loopback; the SECKILL_*_PORT variables below move them. For replicated stores, see
# infra/compose/ha.yml.
name: seckill

x-environment: &environment
  SECKILL_DEMO: "1"
  # Everything shares this machine, where further threads would mostly wake each other.
  SECKILL_THREADS: ${SECKILL_THREADS:-1}
  SECKILL_GATEWAY_PEERS: gateway:9000
  SECKILL_ORDER_PEERS: order:9000
  SECKILL_STOCK_PEERS: stock:9000
  SECKILL_COUPON_PEERS: coupon:9000
  SECKILL_NOTIFY_PEERS: notify:9000
  SECKILL_POSTGRES_URL: postgres://seckill:seckill@postgres:5432/seckill
  SECKILL_STOCK_REDIS_URL: redis://redis-stock:6379
  SECKILL_LIMITS_REDIS_URL: redis://redis-limits:6379
  SECKILL_KAFKA_BROKERS: kafka:9092
  SECKILL_OTLP_ENDPOINT: http://jaeger:4318

x-provider: &provider
  SECKILL_STRIPE_URL: http://payments:8090
  SECKILL_STRIPE_KEY: sk_test_seckill_demo
  SECKILL_STRIPE_WEBHOOK_SECRET: whsec_seckill_demo

# Each check starts a process in its container. Every 2 s, they would take a quarter of a core from the sale.
x-check: &check {interval: 10s, timeout: 3s, retries: 3, start_period: 2m}
x-healthy: &healthy {condition: service_healthy}

x-service: &service
  image: seckill:local # Built once, by `gateway`.
  pull_policy: never
  environment: *environment
  healthcheck: {<<: *check, test: [CMD, seckill, probe]}
  depends_on: {postgres: *healthy, kafka: *healthy, redis-stock: *healthy, redis-limits: *healthy}
  restart: on-failure
  read_only: true
  cap_drop: [ALL]
  logging: {options: {max-size: 20m}}

services:
  nginx:
    image: nginx:1.30.4
    user: nginx
    ports: ["127.0.0.1:${SECKILL_PORT:-8080}:8080", "127.0.0.1:${SECKILL_ADMIN_PORT:-8081}:8081"]
    volumes: [./infra/nginx/nginx.conf:/etc/nginx/nginx.conf:ro, ./infra/nginx/errors:/etc/nginx/errors:ro]
    healthcheck: {<<: *check, test: [CMD, bash, -c, ": </dev/tcp/127.0.0.1/8080"]}
    depends_on: {gateway: *healthy, order: *healthy, stock: *healthy, coupon: *healthy, notify: *healthy, payments: *healthy}

  gateway:
    <<: *service
    build: {context: ., dockerfile: infra/Dockerfile}
    command: serve gateway
    scale: 2
    environment:
      <<: *environment
      SECKILL_NGINX_STATUS_URL: http://nginx:9000/status
      SECKILL_SIMULATED_PAYMENTS_URL: http://payments:8090
      SECKILL_TRACE_UI_URL: http://localhost:${SECKILL_JAEGER_PORT:-16686}
  order:
    <<: *service
    command: serve order
    environment: {<<: [*environment, *provider], SECKILL_PAYMENT_CALLS_PER_SECOND: "100"}
  stock: {<<: *service, command: serve stock}
  coupon: {<<: *service, command: serve coupon}
  notify: {<<: *service, command: serve notify}

  # A simulated payment provider. It moves no money.
  payments:
    <<: *service
    command: payments
    user: root # The owner of its volume.
    depends_on: []
    ports: ["127.0.0.1:${SECKILL_PAYMENTS_PORT:-8090}:8090"]
    volumes: [payments:/data]
    environment:
      <<: *provider
      SECKILL_PAYMENTS_LISTEN: 0.0.0.0:8090
      SECKILL_PAYMENTS_PUBLIC_URL: http://localhost:${SECKILL_PAYMENTS_PORT:-8090}
      SECKILL_PAYMENTS_WEBHOOK_URLS: http://nginx:8080/api/v1/payments/webhook
      SECKILL_PAYMENTS_JOURNAL: /data/payments.jsonl
    healthcheck: {<<: *check, test: [CMD, seckill, probe, --listen, "127.0.0.1:8090"]}

  loadtest:
    image: seckill:local
    pull_policy: never
    profiles: [tools]
    user: root # Only until as-owner has made ./reports yours.
    entrypoint: [sh, /as-owner, seckill]
    command: loadtest
    environment:
      <<: [*environment, *provider]
      SECKILL_GATEWAY_URLS: http://nginx:8080
      SECKILL_ADMIN_URL: http://nginx:8081
      SECKILL_PROMETHEUS_URL: http://prometheus:9090
      SECKILL_ADMIN_TOKEN: seckill-demo-admin-token
      SECKILL_JWT_SECRET: seckill-demo-jwt-secret
    volumes: [./reports:/reports, ./infra/compose/as-owner:/as-owner:ro]
    init: true
    depends_on: {nginx: *healthy, prometheus: {condition: service_started}, jaeger: {condition: service_started}}

  redis-stock:
    image: redis:8.8.2
    command: --appendonly yes --appendfsync always --auto-aof-rewrite-min-size 256mb --maxmemory-policy noeviction --save ""
    volumes: [redis-stock:/data]
    healthcheck: &redis-health {<<: *check, test: redis-cli ping | grep -q PONG}

  redis-limits:
    image: redis:8.8.2
    command: --maxmemory 256mb --maxmemory-policy volatile-ttl --save ""
    healthcheck: *redis-health

  postgres:
    image: postgres:18.6
    command: -c max_connections=300
    environment: {POSTGRES_USER: seckill, POSTGRES_PASSWORD: seckill}
    volumes: [postgres:/var/lib/postgresql]
    # Over TCP, because the socket already answers during the first set-up.
    healthcheck: {<<: *check, test: pg_isready -h 127.0.0.1 -U seckill}

  kafka:
    image: apache/kafka:4.2.0
    env_file: infra/kafka/broker.env
    volumes: [kafka:/var/lib/kafka/data]
    # Kafka's own tools would each start a JVM.
    healthcheck: {<<: *check, test: [CMD, bash, -c, ": </dev/tcp/127.0.0.1/9092"]}

  prometheus:
    image: prom/prometheus:v3.12.0
    ports: ["127.0.0.1:${SECKILL_PROMETHEUS_PORT:-9090}:9090"]
    volumes: [./infra/prometheus:/etc/prometheus:ro, prometheus:/prometheus]
    depends_on: [alertmanager]

  alertmanager:
    image: prom/alertmanager:v0.28.1
    entrypoint: [sh, /etc/alertmanager/start]
    command: --storage.path=/alertmanager
    environment:
      SECKILL_ALERT_WEBHOOK_URL: ${SECKILL_ALERT_WEBHOOK_URL:-}
    volumes: [./infra/alertmanager:/etc/alertmanager:ro, alertmanager:/alertmanager]

  jaeger:
    image: jaegertracing/jaeger:2.19.0
    ports: ["127.0.0.1:${SECKILL_JAEGER_PORT:-16686}:16686"]

volumes:
  redis-stock:
  postgres:
  kafka:
  payments:
  prometheus:
  alertmanager:
