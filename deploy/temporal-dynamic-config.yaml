# Hands a new workflow's first task straight to the process that started it.
system.enableEagerWorkflowStart:
  - value: true
frontend.enableServerVersionCheck:
  - value: false
