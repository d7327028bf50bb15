apiVersion: v1
kind: Service
metadata: { name: olesa-webhooks }
spec:
  ports:
    - { name: http, port: 80, targetPort: http }
