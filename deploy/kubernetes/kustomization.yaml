# Set the registry and the bucket here. docs/operations.md says how to make the secrets.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: syntope
resources: [cluster.yaml, api.yaml]

images:
  - name: syntope
    newName: registry.example.com/syntope

configMapGenerator:
  - name: syntope
    literals:
      - SYNTOPE_STORE=s3://your-bucket/store
      - AWS_DEFAULT_REGION=us-east-1 # the bucket's
      - SYNTOPE_JOBS_AT_ONCE=2
      - INPUTS=s3://your-bucket/inputs/ # all that a job submitted over HTTP may read
      # A pod that is deleted then tells the head before Kubernetes kills it.
      - RAY_GRACEFUL_SHUTDOWN_DRAIN_TIMEOUT_S=5
      # A node that vanishes is given up after five checks: 15 s with these, and else up to a minute.
      - RAY_health_check_period_ms=1000
      - RAY_health_check_timeout_ms=2000
      - RAY_worker_lease_timeout_milliseconds=50 # else actors wait a second for ended tasks' CPUs

  # As in the embedded Ray: one thread to a worker, and no freed arrays handed back to the kernel.
  - name: syntope-worker
    literals:
      - OMP_NUM_THREADS=1
      - POLARS_MAX_THREADS=1
      - MALLOC_MMAP_THRESHOLD_=33554432
      - MALLOC_TRIM_THRESHOLD_=134217728

generatorOptions:
  disableNameSuffixHash: true # kustomize would not rename them inside a RayCluster
