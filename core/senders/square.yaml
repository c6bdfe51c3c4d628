title: Square
scheme:
  signature: x-square-hmacsha256-signature
  encoding: base64
  signed: "{url}{body}"
deliveryId: /event_id
eventType: /type
success: {status: 200}
dedupeWindow: 2d
