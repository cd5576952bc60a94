# Set the registry and the bucket here. docs/operations.md says how to make the three secrets.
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
      - SYNTOPE_JOBS_AT_ONCE=2
      - INPUTS=s3://your-bucket/inputs/ # all that a job submitted over HTTP may read
    options:
      disableNameSuffixHash: true # kustomize would not rename it inside a RayCluster
