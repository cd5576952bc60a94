# One job on a RayCluster that already exists, in that cluster's namespace. Its nodes need syntope
# and the AWS settings. The job file is a path on the head, or an s3:// URI.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  generateName: syntope-
spec:
  clusterSelector:
    ray.io/cluster: syntope
  entrypoint: syntope run s3://your-bucket/inputs/job.yaml --store s3://your-bucket/store
