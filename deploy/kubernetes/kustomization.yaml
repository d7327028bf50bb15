# docs/deployment.md says how to make the Secret that these need.
resources: [deployment.yaml, service.yaml, disruption-budget.yaml]
labels:
  - pairs: { app.kubernetes.io/name: olesa-webhooks }
    includeSelectors: true
images:
  - { name: olesa-webhooks, newName: registry.example.com/olesa-webhooks, newTag: 0.3.0 }
