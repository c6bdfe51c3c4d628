title: Mailgun
note: >-
  Mailgun signs a time and a token, not the event, so a captured request could vouch for a forged one. The token is the
  id, so a repeat is a duplicate; set `verify.tolerance` too, to end its use.
thirdParty: true
scheme:
  signature: /signature/signature
  encoding: hex
  signed: "{timestamp}{id}"
  timestamp: /signature/timestamp
  timestampUnit: seconds
  tolerance: 0s
deliveryId: /signature/token
eventType: /event-data/event
success: {status: 200}
dedupeWindow: 7d
