# ClippyOps on PostgreSQL. docs/deploy.md tells how to fill in .env and put TLS in front.
services:
  clippyops:
    build: .
    init: true
    restart: unless-stopped
    ports: ["127.0.0.1:8000:8000"]
    env_file: .env
    environment:
      DATABASE_URL: postgres://clippyops:${POSTGRES_PASSWORD:?set it in .env}@database/clippyops
      CLIPPYOPS_SECRET_KEY: ${CLIPPYOPS_SECRET_KEY:?set it in .env}
      CLIPPYOPS_ENCRYPTION_KEYS: ${CLIPPYOPS_ENCRYPTION_KEYS:?set it in .env}
      CLIPPYOPS_WORKERS: ${CLIPPYOPS_WORKERS:-2}
    depends_on:
      database: { condition: service_healthy }

  database:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: clippyops
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      test: ["CMD", "pg_isready", "-h", "127.0.0.1", "-U", "clippyops"]
      interval: 5s
      retries: 20

volumes:
  database:
