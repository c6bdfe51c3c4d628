title: Azure Event Grid
note: >-
  Give the subscription a delivery header `Authorization: Bearer SECRET`, or name your own in `verify.header` or
  `verify.query`. For the CloudEvents schema, use `cloudevents`.
scheme:
  type: bearer
  signature: Authorization
deliveryId: item:/id
eventType: item:/eventType
success: {status: 200}
batch: .
dedupeWindow: 2d
handshakes:
  - when: aeg-event-type
    equals: SubscriptionValidation
    reply:
      body: {validationResponse: "{json:/0/data/validationCode}"}
