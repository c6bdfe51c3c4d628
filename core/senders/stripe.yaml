title: Stripe
note: >-
  The secret is the whole signing secret, with its `whsec_`.
scheme:
  signature: Stripe-Signature
  prefix: v1=
  encoding: hex
  separator: ","
  signed: "{timestamp}.{body}"
  timestamp: part:t
  timestampUnit: seconds
deliveryId: /id
eventType: /type
success: {status: 200}
dedupeWindow: 30d
