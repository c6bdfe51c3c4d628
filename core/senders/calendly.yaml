title: Calendly
thirdParty: true
scheme:
  signature: Calendly-Webhook-Signature
  prefix: v1=
  encoding: hex
  separator: ","
  signed: "{timestamp}.{body}"
  timestamp: part:t
  timestampUnit: seconds
  tolerance: 3m
eventType: /event
success: {status: 200}
