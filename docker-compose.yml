# Set WARREN_DEFAULT_PASS and REDIS_PASSWORD in the environment or in .env; `openssl rand -hex 16` makes one that fits in a URL.
#   docker compose up                                      one Redis and one server
#   docker compose --profile cluster up warren-1 warren-2  three primaries, three replicas and two servers
# Every port is published on the host's loopback only.
name: warren

x-redis: &redis
  image: redis:8-alpine
  restart: unless-stopped
  environment:
    REDISCLI_AUTH: &redis-password ${REDIS_PASSWORD:?choose a password for Redis}
  healthcheck:
    test: redis-cli ping | grep -q PONG
    interval: 1s
    start_period: 5m

x-cluster-node: &cluster-node
  <<: *redis
  profiles: [cluster]
  command: >-
    redis-server --appendonly yes --appendfsync always --save "" --auto-aof-rewrite-min-size 256mb
    --maxmemory ${REDIS_MAX_MEMORY:-1gb} --maxmemory-policy noeviction --requirepass "${REDIS_PASSWORD-}"
    --masterauth "${REDIS_PASSWORD-}" --cluster-enabled yes --cluster-node-timeout 5000
    --cluster-replica-validity-factor 4 --repl-timeout 20

x-login: &login
  WARREN_DEFAULT_USER: ${WARREN_DEFAULT_USER:-admin}
  WARREN_DEFAULT_PASS: ${WARREN_DEFAULT_PASS:?choose a password for the first administrator}

x-warren: &warren
  build: .
  restart: unless-stopped
  stop_grace_period: 30s

x-cluster-warren: &cluster-warren
  <<: *warren
  profiles: [cluster]
  networks: [cluster]
  environment:
    <<: *login
    WARREN_REDIS: redis://:${REDIS_PASSWORD-}@redis-1:6379,redis-2:6379,redis-3:6379
  depends_on:
    form-cluster: { condition: service_completed_successfully }

services:
  redis:
    <<: *redis
    command: >-
      redis-server --appendonly yes --appendfsync always --save "" --auto-aof-rewrite-min-size 256mb
      --maxmemory ${REDIS_MAX_MEMORY:-1gb} --maxmemory-policy noeviction --requirepass "${REDIS_PASSWORD-}"
    ports: ["127.0.0.1:6380:6379"]
    volumes: ["redis:/data"]

  warren:
    <<: *warren
    environment:
      <<: *login
      WARREN_REDIS: redis://:${REDIS_PASSWORD-}@redis:6379
    ports: ["127.0.0.1:5672:5672", "127.0.0.1:15672:15672"]
    depends_on:
      redis: { condition: service_healthy }

  # Cluster nodes remember each other by address, so the addresses are fixed.
  redis-1: { <<: *cluster-node, volumes: ["redis-1:/data"], networks: { cluster: { ipv4_address: 172.28.63.11 } } }
  redis-2: { <<: *cluster-node, volumes: ["redis-2:/data"], networks: { cluster: { ipv4_address: 172.28.63.12 } } }
  redis-3: { <<: *cluster-node, volumes: ["redis-3:/data"], networks: { cluster: { ipv4_address: 172.28.63.13 } } }
  redis-4: { <<: *cluster-node, volumes: ["redis-4:/data"], networks: { cluster: { ipv4_address: 172.28.63.14 } } }
  redis-5: { <<: *cluster-node, volumes: ["redis-5:/data"], networks: { cluster: { ipv4_address: 172.28.63.15 } } }
  redis-6: { <<: *cluster-node, volumes: ["redis-6:/data"], networks: { cluster: { ipv4_address: 172.28.63.16 } } }

  form-cluster:
    image: redis:8-alpine
    profiles: [cluster]
    networks: [cluster]
    environment:
      REDISCLI_AUTH: *redis-password
    entrypoint: [sh, -ec]
    command:
      - |
        if redis-cli -h redis-1 cluster info | grep -q cluster_slots_assigned:0; then
          redis-cli --cluster create $$(for n in 1 2 3 4 5 6; do echo 172.28.63.1$$n:6379; done) \
            --cluster-replicas 1 --cluster-yes
        fi
        until redis-cli -h redis-1 cluster info | grep -q cluster_state:ok; do sleep 1; done
    depends_on:
      redis-1: { condition: service_healthy }
      redis-2: { condition: service_healthy }
      redis-3: { condition: service_healthy }
      redis-4: { condition: service_healthy }
      redis-5: { condition: service_healthy }
      redis-6: { condition: service_healthy }

  warren-1: { <<: *cluster-warren, ports: ["127.0.0.1:5681:5672", "127.0.0.1:15681:15672"] }
  warren-2: { <<: *cluster-warren, ports: ["127.0.0.1:5682:5672", "127.0.0.1:15682:15672"] }

networks:
  cluster:
    ipam:
      config: [{ subnet: 172.28.63.0/24, ip_range: 172.28.63.128/25 }]

volumes: { redis: {}, redis-1: {}, redis-2: {}, redis-3: {}, redis-4: {}, redis-5: {}, redis-6: {} }
