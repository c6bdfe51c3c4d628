title: Standard Webhooks, signed with Ed25519
note: >-
  The secret is the public key, `whpk_...`.
scheme:
  type: ed25519
  keyEncoding: base64
  keyPrefix: whpk_
  signature: webhook-signature
  prefix: "v1a,"
  encoding: base64
  separator: " "
  signed: "{id}.{timestamp}.{body}"
  timestamp: webhook-timestamp
  timestampUnit: seconds
deliveryId: webhook-id
eventType: /type
success: {status: 200}
dedupeWindow: 4d
