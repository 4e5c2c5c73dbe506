# Each Redis as a cluster of three shards, each a master and a replica. Goes after ha.yml, which shows the command.
#
# Replicas of a service cannot have a named volume each, so `docker compose down` empties these nodes. The stock
# service then rebuilds them from its ledger.
name: seckill-cluster

x-service: &service
  environment:
    SECKILL_STOCK_REDIS_URL: redis+cluster://redis-stock:6379
    SECKILL_LIMITS_REDIS_URL: redis+cluster://redis-limits:6379
  depends_on:
    form-clusters: {condition: service_completed_successfully}

services:
  gateway: *service
  stock: *service

  redis-stock:
    scale: 6
    command: >-
      --appendonly yes --appendfsync always --auto-aof-rewrite-min-size 256mb --maxmemory-policy noeviction --save ""
      --cluster-enabled yes --cluster-node-timeout 2000 --cluster-require-full-coverage no
    volumes: !reset []

  redis-limits:
    scale: 6
    command: >-
      --maxmemory 256mb --maxmemory-policy volatile-ttl --save ""
      --cluster-enabled yes --cluster-node-timeout 2000 --cluster-require-full-coverage no

  form-clusters:
    image: redis:8.8.2
    user: redis
    entrypoint: [sh, /form-cluster.sh, redis-stock, redis-limits]
    volumes: [./infra/redis/form-cluster.sh:/form-cluster.sh:ro]
    depends_on:
      redis-stock: {condition: service_healthy}
      redis-limits: {condition: service_healthy}
