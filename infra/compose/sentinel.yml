# A master and a replica for each Redis, watched by three sentinels. Goes after ha.yml, which shows the command.
#
# Masters and replicas have fixed addresses: Docker's DNS forgets a dead container's name, and Sentinel stalls on
# looking it up. SECKILL_SUBNET moves them, should 172.29.88 be in use.
name: seckill-sentinel

x-service: &service
  environment:
    SECKILL_STOCK_REDIS_URL: redis+sentinel://sentinel-1:26379,sentinel-2:26379,sentinel-3:26379/redis-stock
    SECKILL_LIMITS_REDIS_URL: redis+sentinel://sentinel-1:26379,sentinel-2:26379,sentinel-3:26379/redis-limits
  depends_on:
    sentinel-1: &healthy {condition: service_healthy}
    sentinel-2: *healthy
    sentinel-3: *healthy

x-check: &check {interval: 10s, timeout: 3s, retries: 3, start_period: 2m}
x-script: &script ./infra/redis/remember.sh:/remember.sh:ro

x-redis: &redis
  image: redis:8.8.2
  user: redis
  entrypoint: [sh, /remember.sh]
  healthcheck: {<<: *check, test: redis-cli ping | grep -q PONG}

x-sentinel: &sentinel
  <<: *redis
  command: --sentinel --port 26379
  environment:
    FIRST_SETTINGS: |
      sentinel monitor redis-stock ${SECKILL_SUBNET:-172.29.88}.11 6379 2
      sentinel down-after-milliseconds redis-stock 2000
      sentinel failover-timeout redis-stock 5000
      sentinel monitor redis-limits ${SECKILL_SUBNET:-172.29.88}.21 6379 2
      sentinel down-after-milliseconds redis-limits 2000
      sentinel failover-timeout redis-limits 5000
  # Healthy once it could fail both over.
  healthcheck: {<<: *check, test: "redis-cli -p 26379 info sentinel | grep -c slaves=1,sentinels=3 | grep -qx 2"}
  depends_on: {redis-stock: *healthy, redis-stock-2: *healthy, redis-limits: *healthy, redis-limits-2: *healthy}

services:
  gateway: *service
  stock: *service

  redis-stock:
    <<: *redis
    volumes: [*script]
    networks: {default: {ipv4_address: "${SECKILL_SUBNET:-172.29.88}.11"}}
  redis-stock-2:
    <<: *redis
    command: --appendonly yes --appendfsync always --auto-aof-rewrite-min-size 256mb --maxmemory-policy noeviction --save ""
    environment: {FIRST_SETTINGS: "replicaof ${SECKILL_SUBNET:-172.29.88}.11 6379"}
    volumes: [*script, redis-stock-2:/data]
    networks: {default: {ipv4_address: "${SECKILL_SUBNET:-172.29.88}.12"}}

  redis-limits:
    <<: *redis
    volumes: [*script, redis-limits:/data]
    networks: {default: {ipv4_address: "${SECKILL_SUBNET:-172.29.88}.21"}}
  redis-limits-2:
    <<: *redis
    command: --maxmemory 256mb --maxmemory-policy volatile-ttl --save ""
    environment: {FIRST_SETTINGS: "replicaof ${SECKILL_SUBNET:-172.29.88}.21 6379"}
    volumes: [*script, redis-limits-2:/data]
    networks: {default: {ipv4_address: "${SECKILL_SUBNET:-172.29.88}.22"}}

  sentinel-1: {<<: *sentinel, volumes: [*script, sentinel-1:/data]}
  sentinel-2: {<<: *sentinel, volumes: [*script, sentinel-2:/data]}
  sentinel-3: {<<: *sentinel, volumes: [*script, sentinel-3:/data]}

networks:
  default:
    ipam:
      config: [{subnet: "${SECKILL_SUBNET:-172.29.88}.0/24", ip_range: "${SECKILL_SUBNET:-172.29.88}.128/25"}]

volumes:
  redis-stock-2:
  redis-limits:
  redis-limits-2:
  sentinel-1:
  sentinel-2:
  sentinel-3:
