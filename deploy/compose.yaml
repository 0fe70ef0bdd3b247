# Uses the config.toml and secrets/ that `moji-relay init` wrote at the top of the repository.
name: moji-relay

services:
  relay:
    build: ..
    restart: unless-stopped
    stop_grace_period: 20s
    ports:
      - 127.0.0.1:8080:8080
    volumes:
      - data:/data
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

volumes:
  data:
