title: Typeform
thirdParty: true
scheme:
  signature: Typeform-Signature
  prefix: sha256=
  encoding: base64
deliveryId: /event_id
eventType: /event_type
success: {status: 200}
