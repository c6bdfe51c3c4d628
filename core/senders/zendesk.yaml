title: Zendesk
thirdParty: true
scheme:
  signature: X-Zendesk-Webhook-Signature
  encoding: base64
  signed: "{timestamp}{body}"
  timestamp: X-Zendesk-Webhook-Signature-Timestamp
  timestampUnit: rfc3339
  tolerance: 0s
deliveryId: X-Zendesk-Webhook-Invocation-Id
eventType: /type
success: {status: 200}
