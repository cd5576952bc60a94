# A whole service on one machine. docs/operations.md says how to make the secrets.
name: syntope

x-environment: &environment
  AWS_ACCESS_KEY_ID: ${MINIO_ROOT_USER:?set it in deploy/.env}
  AWS_SECRET_ACCESS_KEY: ${MINIO_ROOT_PASSWORD:?set it in deploy/.env}
  AWS_ENDPOINT_URL: http://minio:9000
  AWS_EC2_METADATA_DISABLED: "true"
  HF_TOKEN: ${HF_TOKEN:-} # for gated and private models
  RAY_AUTH_MODE: token
  RAY_AUTH_TOKEN: ${RAY_AUTH_TOKEN:?set it in deploy/.env}
  # A node that is stopped then tells the head before Docker kills it, which is after 10 s.
  RAY_GRACEFUL_SHUTDOWN_DRAIN_TIMEOUT_S: "5"
  # A node that vanishes is given up after five checks: 15 s with these, and else up to a minute.
  RAY_health_check_period_ms: "1000"
  RAY_health_check_timeout_ms: "2000"
  RAY_worker_lease_timeout_milliseconds: "50" # else actors wait a second for ended tasks' CPUs
  SYNTOPE_STORE: s3://syntope/store
  SYNTOPE_JOBS_AT_ONCE: ${SYNTOPE_JOBS_AT_ONCE:-2}

x-syntope: &syntope
  image: syntope:0.3.0-cpu
  pull_policy: never # no registry has it; `head` builds it
  init: true
  restart: unless-stopped
  environment: *environment

x-worker: &worker
  <<: *syntope
  command: >-
    ray start --block --address head:6379 --num-cpus ${WORKER_CPUS:-2}
    --object-store-memory 1000000000
  environment:
    <<: *environment
    # As in the embedded Ray: one thread to a worker, and no freed arrays handed back to the kernel.
    OMP_NUM_THREADS: "1"
    POLARS_MAX_THREADS: "1"
    MALLOC_MMAP_THRESHOLD_: "33554432"
    MALLOC_TRIM_THRESHOLD_: "134217728"
  shm_size: 2gb
  volumes: [models:/home/syntope/models]
  depends_on:
    head: {condition: service_healthy}

services:
  minio:
    build: {context: .., dockerfile: deploy/minio.Dockerfile, args: {IMAGE: "${MINIO_IMAGE:-packaged}"}}
    command: server --address :9000 /data
    restart: unless-stopped
    environment:
      MINIO_ROOT_USER: ${MINIO_ROOT_USER:?set it in deploy/.env}
      MINIO_ROOT_PASSWORD: ${MINIO_ROOT_PASSWORD:?set it in deploy/.env}
      MINIO_API_STALE_UPLOADS_EXPIRY: 24h # MinIO has no lifecycle rule for abandoned uploads
      MINIO_BROWSER: "off"
      MINIO_CALLHOME_ENABLE: "off"
      MINIO_UPDATE: "off"
    ports: ["127.0.0.1:9000:9000"]
    volumes: [objects:/data]

  # Creates the bucket as soon as MinIO answers, and exits.
  bucket:
    <<: *syntope
    command:
      - python
      - -c
      - from syntope_core.io import s3; s3.filesystem().makedirs("syntope", exist_ok=True)
    environment:
      <<: *environment
      AWS_MAX_ATTEMPTS: "12" # over a minute
    restart: "no"
    depends_on: [minio]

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
    image: syntope:0.3.0-cuda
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
