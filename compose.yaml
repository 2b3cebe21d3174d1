# The team server on PostgreSQL. This file has not been run under Docker; docs/teams.md says what was checked.
name: remanent

services:
  server:
    build: .
    command: ["serve", "--host", "0.0.0.0", "--port", "7437", "--allow-host", "${REMANENT_HOSTNAME:-localhost}"]
    environment:
      REMANENT_DB: postgresql://remanent@database/remanent
      # Apart from the URL, so that it needs no percent-encoding.
      PGPASSWORD: ${POSTGRES_PASSWORD:?set it to a password for the database}
    ports:
      - "${REMANENT_PUBLISH:-127.0.0.1:7437}:7437"
    volumes:
      - keys:/data
    depends_on:
      database:
        condition: service_healthy
    restart: unless-stopped
    stop_grace_period: 20s
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

  database:
    image: pgvector/pgvector:pg18
    environment:
      POSTGRES_USER: remanent
      POSTGRES_DB: remanent
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it to a password for the database}
    volumes:
      - database:/var/lib/postgresql
    shm_size: 256mb
    healthcheck:
      # Over TCP, since the server that sets up a new database listens only on its socket.
      test: ["CMD", "pg_isready", "--host", "127.0.0.1", "--username", "remanent"]
      interval: 5s
      retries: 20
    restart: unless-stopped

volumes:
  keys:
  database:
