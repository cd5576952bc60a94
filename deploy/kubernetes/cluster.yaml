# A Ray cluster for KubeRay: a head, CPU workers, and GPU workers that start on demand.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: syntope
spec:
  rayVersion: "2.61.0"
  authOptions: {mode: token, secretName: syntope-ray}
  enableInTreeAutoscaling: true
  autoscalerOptions:
    idleTimeoutSeconds: 300

  # The head runs the drivers and no tasks.
  headGroupSpec:
    rayStartParams: {num-cpus: "0", dashboard-host: 0.0.0.0, disable-usage-stats: "true"}
    template:
      spec:
        securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
        containers:
          - name: ray
            image: syntope:0.3.0-cpu
            envFrom:
              - configMapRef: {name: syntope}
              - secretRef: {name: syntope-s3}
              - secretRef: {name: syntope-hub, optional: true}
            securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
            resources:
              limits: {cpu: "2", memory: 8Gi}
            ports:
              - {name: gcs-server, containerPort: 6379}
              - {name: dashboard, containerPort: 8265}

  workerGroupSpecs:
    # Tasks that wait for a CPU start more of these, and a running job takes them up.
    - groupName: cpu
      replicas: 2
      minReplicas: 2
      maxReplicas: 8
      rayStartParams: {}
      template:
        spec:
          securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
          containers:
            - name: ray
              image: syntope:0.3.0-cpu
              envFrom:
                - configMapRef: {name: syntope}
                - configMapRef: {name: syntope-worker}
                - secretRef: {name: syntope-s3}
                - secretRef: {name: syntope-hub, optional: true}
              securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
              resources:
                limits: {cpu: "4", memory: 8Gi}

    # A job with `device: cuda`, or a long one with a model, asks the autoscaler for these.
    - groupName: gpu
      replicas: 0
      minReplicas: 0
      maxReplicas: 2
      # They offer Ray no CPU, or the autoscaler would also start them for tasks that need no GPU.
      rayStartParams: {num-cpus: "0"}
      template:
        spec:
          tolerations:
            - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
          securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
          containers:
            - name: ray
              image: syntope:0.3.0-cuda
              envFrom:
                - configMapRef: {name: syntope}
                - configMapRef: {name: syntope-worker}
                - secretRef: {name: syntope-s3}
                - secretRef: {name: syntope-hub, optional: true}
              securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
              resources:
                limits: {cpu: "4", memory: 16Gi, nvidia.com/gpu: "1"}
