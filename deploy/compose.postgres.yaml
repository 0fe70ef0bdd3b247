# Two relays that share the sources of one config, on PostgreSQL. See docs/several-relays.md.
name: moji-relay-shared

x-relay: &relay
  build: ..
  restart: unless-stopped
  stop_grace_period: 20s
  depends_on:
    postgres: { condition: service_healthy }
  environment:
    MOJI_RELAY_STORE: postgresql://relay:${POSTGRES_PASSWORD:?set it, in letters and digits}@postgres/relay
    MOJI_RELAY_SHARE_SOURCES: "true"
  volumes:
    # A recovery of the database is noticed by a count that is kept here.
    - state:/data
    - type: bind
      source: ../config.toml
      target: /data/config.toml
      read_only: true
      bind: { create_host_path: false }
    - ../secrets:/data/secrets:ro
  read_only: true
  tmpfs:
    - /tmp
  cap_drop:
    - ALL
  security_opt:
    - no-new-privileges:true
  logging:
    driver: local

services:
  relay-1:
    <<: *relay
    hostname: relay-1
    ports:
      - 127.0.0.1:8081:8080

  relay-2:
    <<: *relay
    hostname: relay-2
    ports:
      - 127.0.0.1:8082:8080

  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: relay
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it, in letters and digits}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=relay]
      interval: 5s
      start_period: 30s
    logging:
      driver: local

volumes:
  database:
  state:
