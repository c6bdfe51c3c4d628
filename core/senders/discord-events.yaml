title: Discord webhook events
note: >-
  The secret is the application's public key.
scheme:
  type: ed25519
  keyEncoding: hex
  signature: X-Signature-Ed25519
  encoding: hex
  signed: "{timestamp}{body}"
  timestamp: X-Signature-Timestamp
  timestampUnit: seconds
  tolerance: 0s
eventType: /event/type
success: {status: 204, headers: {Content-Type: application/json}}
emptyUnauthorized: true
handshakes:
  - when: /type
    equals: "0"
    reply:
      status: 204
      headers: {Content-Type: application/json}
