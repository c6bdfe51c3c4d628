title: Lemon Squeezy
scheme:
  signature: X-Signature
  encoding: hex
eventType: /meta/event_name
success: {status: 200}
