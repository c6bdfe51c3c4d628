title: PagerDuty
scheme:
  signature: X-PagerDuty-Signature
  prefix: v1=
  encoding: hex
  separator: ","
deliveryId: X-Webhook-Id
eventType: /event/event_type
success: {status: 200}
dedupeWindow: 3d
