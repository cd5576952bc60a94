# `syntope serve`, which sends the jobs that it is given to the cluster of cluster.yaml.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: syntope-api
spec:
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/name: syntope-api}
  template:
    metadata:
      labels: {app.kubernetes.io/name: syntope-api}
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: api
          image: syntope:0.3.0-cpu
          command:
            - syntope
            - serve
            - --host=0.0.0.0
            - --port=8000
            - --ray=http://syntope-head-svc:8265
            - --allow=$(INPUTS)
            # Add the name of any Ingress in front of the service.
            - --allowed-host=syntope-api
            - --allowed-host=syntope-api.syntope.svc
            - --allowed-host=syntope-api.syntope.svc.cluster.local
          envFrom:
            - configMapRef: {name: syntope}
            - secretRef: {name: syntope-s3}
            - secretRef: {name: syntope-hub, optional: true}
          env:
            - name: SYNTOPE_TOKEN
              valueFrom:
                secretKeyRef: {name: syntope-api, key: token}
            - {name: RAY_AUTH_MODE, value: token}
            - name: RAY_AUTH_TOKEN
              valueFrom:
                secretKeyRef: {name: syntope-ray, key: auth_token}
          ports:
            - {name: http, containerPort: 8000}
          readinessProbe:
            httpGet: {path: /health, port: http}
          livenessProbe:
            httpGet: {path: /health, port: http}
            initialDelaySeconds: 30
            timeoutSeconds: 5
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          resources:
            requests: {cpu: 500m, memory: 1Gi}
            limits: {memory: 4Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: syntope-api
spec:
  selector: {app.kubernetes.io/name: syntope-api}
  ports:
    - {name: http, port: 8000, targetPort: http}
