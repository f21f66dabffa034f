apiVersion: apps/v1
kind: Deployment
metadata:
  name: nextact-trainer
spec:
  replicas: 1
  selector:
    matchLabels: { app: nextact, role: trainer }
  template:
    metadata:
      labels: { app: nextact, role: trainer }
      annotations: { prometheus.io/scrape: "true", prometheus.io/port: "8480" }
    spec:
      # Kubernetes would describe services in NEXTACT_* variables, and an unknown setting is an error.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext: { runAsNonRoot: true, fsGroup: 10001 }
      containers:
        - name: trainer
          image: nextact
          args: [trainer]
          envFrom:
            - configMapRef: { name: nextact }
            - secretRef: { name: nextact }
          ports:
            - { name: http, containerPort: 8480 }
          startupProbe:
            httpGet: { path: /healthz, port: http }
            failureThreshold: 12
          livenessProbe:
            httpGet: { path: /healthz, port: http }
          resources:
            requests: { cpu: "1", memory: 2Gi }
            limits: { memory: 6Gi }
          securityContext: { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true }
          volumeMounts:
            - { name: scratch, mountPath: /tmp }
      volumes:
        - { name: scratch, emptyDir: {} }
