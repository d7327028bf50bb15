# Create the Secret first, as docs/deployment.md describes.
resources: [deployment.yaml, service.yaml, disruption-budget.yaml]
labels:
  - pairs: { app.kubernetes.io/name: olesa-webhooks }
    includeSelectors: true
images:
  - { name: olesa-webhooks, newName: registry.example.com/olesa-webhooks, newTag: 0.4.0 }
