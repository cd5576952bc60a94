# A whole service on one machine. docs/operations.md says how to make the secrets.
name: syntope

x-environment: &environment
  AWS_ACCESS_KEY_ID: ${MINIO_ROOT_USER:?set it in deploy/.env}
  AWS_SECRET_ACCESS_KEY: ${MINIO_ROOT_PASSWORD:?set it in deploy/.env}
  AWS_ENDPOINT_URL: http://minio:9000
  AWS_EC2_METADATA_DISABLED: "true"
  RAY_AUTH_MODE: token
  RAY_AUTH_TOKEN: ${RAY_AUTH_TOKEN:?set it in deploy/.env}
  SYNTOPE_STORE: s3://syntope/store
  SYNTOPE_JOBS_AT_ONCE: ${SYNTOPE_JOBS_AT_ONCE:-2}

x-syntope: &syntope
  image: syntope:0.2.0-cpu
  pull_policy: never # no registry has it; `head` builds it
  init: true
  restart: unless-stopped
  environment: *environment

x-worker: &worker
  <<: *syntope
  command: >-
    ray start --block --address head:6379 --num-cpus ${WORKER_CPUS:-2}
    --object-store-memory 1000000000
  shm_size: 2gb
  volumes: [models:/home/syntope/models]
  depends_on:
    head: {condition: service_healthy}

services:
  minio:
    # The release that the tests use.
    image: ${MINIO_IMAGE:-quay.io/minio/minio:RELEASE.2025-01-20T14-49-07Z}
    command: server --address :9000 /data
    restart: unless-stopped
    environment:
      MINIO_ROOT_USER: ${MINIO_ROOT_USER:?set it in deploy/.env}
      MINIO_ROOT_PASSWORD: ${MINIO_ROOT_PASSWORD:?set it in deploy/.env}
      MINIO_BROWSER: "off"
      MINIO_CALLHOME_ENABLE: "off"
      MINIO_UPDATE: "off"
    ports: ["127.0.0.1:9000:9000"]
    volumes: [objects:/data]
    healthcheck:
      test: [CMD, mc, ready, local]
      interval: 5s
      retries: 12

  # Creates the bucket, and exits.
  bucket:
    <<: *syntope
    command:
      - python
      - -c
      - import s3fs; s3fs.S3FileSystem().makedirs("syntope", exist_ok=True)
    restart: "no"
    depends_on:
      minio: {condition: service_healthy}

  # The head runs the drivers and no tasks.
  head:
    <<: *syntope
    build: {context: .., dockerfile: deploy/Dockerfile}
    command: >-
      ray start --block --head --port 6379 --dashboard-host 0.0.0.0 --dashboard-port 8265
      --num-cpus 0 --object-store-memory 1000000000 --disable-usage-stats
    shm_size: 2gb
    ports: ["127.0.0.1:8265:8265"]
    volumes: [models:/home/syntope/models]
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - from urllib.request import urlopen; urlopen("http://localhost:8265/api/gcs_healthz")
      interval: 5s
      start_period: 60s
    depends_on:
      bucket: {condition: service_completed_successfully}

  worker:
    <<: *worker
    deploy:
      replicas: ${WORKERS:-2}

  gpu-worker:
    <<: *worker
    profiles: [gpu]
    image: syntope:0.2.0-cuda
    build: {context: .., dockerfile: deploy/Dockerfile, args: {DEVICE: cuda}}
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: all, capabilities: [gpu]}]

  api:
    <<: *syntope
    command: >-
      syntope serve --host 0.0.0.0 --port 8000 --ray http://head:8265
      --allow s3://syntope/inputs/ --allowed-host api
    environment:
      <<: *environment
      SYNTOPE_TOKEN: ${SYNTOPE_TOKEN:?set it in deploy/.env}
    ports: ["127.0.0.1:8000:8000"]
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - from urllib.request import urlopen; urlopen("http://localhost:8000/health")
      interval: 10s
      start_period: 30s
    depends_on:
      head: {condition: service_healthy}

volumes:
  models:
  objects:
