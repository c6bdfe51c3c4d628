title: HubSpot
note: >-
  The secret is the app's client secret. `eventId` is not unique, so it is not used as an id.
scheme:
  signature: X-HubSpot-Signature-v3
  encoding: base64
  signed: "{method}{url}{body}{timestamp}"
  timestamp: X-HubSpot-Request-Timestamp
  timestampUnit: milliseconds
  urlForm: partly-decoded
eventType: item:/subscriptionType
success: {status: 200}
batch: .
dedupeWindow: 2d
