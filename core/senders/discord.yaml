title: Discord interactions
note: >-
  The secret is the application's public key. The reply defers the interaction, so the run must follow up through
  Discord's API.
scheme:
  type: ed25519
  keyEncoding: hex
  signature: X-Signature-Ed25519
  encoding: hex
  signed: "{timestamp}{body}"
  timestamp: X-Signature-Timestamp
  timestampUnit: seconds
  tolerance: 0s
deliveryId: /id
eventType: /type
success: {body: {type: 5}}
emptyUnauthorized: true
handshakes:
  - when: /type
    equals: "1"
    reply:
      body: {type: 1}
