apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: { name: olesa-webhooks }
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app.kubernetes.io/name: olesa-webhooks }
