# See docs/deployment.md. Run deploy/make-secrets first.
name: qadra

x-qadra: &qadra
  build: .. # with no `image`: two services that build one tag at once can collide
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  env_file:
    - path: ../.env
      required: false
  environment:
    QADRA_ENV: production
    QADRA_HOME: /var/lib/qadra
    QADRA_SECRET_KEY_FILE: /run/secrets/secret_key
    QADRA_METRICS_TOKEN_FILE: /run/secrets/metrics_token
    # A proxy on the host arrives from the gateway of the network below.
    QADRA_TRUSTED_PROXIES: 172.29.71.1
    DATABASE_URL: postgresql://qadra@postgres:5432/qadra
    DATABASE_PASSWORD_FILE: /run/secrets/database_password
    REDIS_URL: redis://redis:6379/0
  secrets: [secret_key, metrics_token, database_password]
  volumes:
    - home:/var/lib/qadra

services:
  web:
    <<: *qadra
    command: [qadra, serve, --host, 0.0.0.0, --port, "8000"]
    ports:
      - 127.0.0.1:8000:8000
    depends_on:
      postgres: {condition: service_healthy}
      redis: {condition: service_healthy}
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/health/ready', timeout=5)"]
      interval: 10s
      start_period: 2m

  worker:
    <<: *qadra
    command: [qadra, worker]
    depends_on:
      web: {condition: service_healthy} # which has migrated the database

  postgres:
    image: pgvector/pgvector:pg17
    restart: unless-stopped
    environment:
      POSTGRES_USER: qadra
      POSTGRES_PASSWORD_FILE: /run/secrets/database_password
    secrets: [database_password]
    shm_size: 256mb
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, qadra]
      interval: 5s
      start_period: 1m

  redis:
    image: redis:7
    restart: unless-stopped
    command: [redis-server, --save, ""] # nothing in it needs to last
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s

networks:
  default:
    ipam:
      config:
        - {subnet: 172.29.71.0/24, gateway: 172.29.71.1}

secrets:
  secret_key: {file: secrets/secret_key}
  metrics_token: {file: secrets/metrics_token}
  database_password: {file: secrets/database_password}

volumes:
  home:
  database:
