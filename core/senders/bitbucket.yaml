title: Bitbucket Cloud
thirdParty: true
scheme:
  signature: X-Hub-Signature
  prefix: sha256=
  encoding: hex
deliveryId: X-Request-UUID
eventType: X-Event-Key
success: {status: 200}
drops429: true
