title: Webflow
scheme:
  signature: x-webflow-signature
  encoding: hex
  signed: "{timestamp}:{body}"
  timestamp: x-webflow-timestamp
  timestampUnit: milliseconds
eventType: /triggerType
success: {status: 200}
