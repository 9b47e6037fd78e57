speaker:
  enabled: true
configInline: {}
# Registers a webhook that nothing serves.
deafWebhook: false
