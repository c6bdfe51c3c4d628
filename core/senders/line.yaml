title: LINE
scheme:
  signature: x-line-signature
  encoding: base64
deliveryId: item:/webhookEventId
eventType: item:/type
success: {status: 200}
batch: events
handshakes:
  - when: /events
    equals: "[]"
