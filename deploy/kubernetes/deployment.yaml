apiVersion: apps/v1
kind: Deployment
metadata: { name: olesa-webhooks }
spec:
  replicas: 2
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  template:
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # Covers the preStop pause, 30 s for sends under way, and a margin. Raise it if you raise OLESA_SEND_TIMEOUT_MS.
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: olesa-webhooks }
      containers:
        - name: webhooks
          image: olesa-webhooks
          envFrom:
            - secretRef: { name: olesa-webhooks }
          ports:
            - { name: http, containerPort: 8080 }
          # The service listens only after its migrations, which may take minutes on a large journal.
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 900
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 5
            timeoutSeconds: 3
          # Wait, so that the ingress stops sending requests before the port closes.
          lifecycle:
            preStop:
              exec: { command: [sleep, '5'] }
          # There is no CPU limit, because it would only delay deliveries.
          resources:
            requests: { cpu: 500m, memory: 512Mi }
            limits: { memory: 1536Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
