title: Razorpay
note: >-
  Retries keep the secret of their first attempt, so rotate with an overlap of a day.
scheme:
  signature: X-Razorpay-Signature
  encoding: hex
deliveryId: x-razorpay-event-id
eventType: /event
success: {status: 200}
dedupeWindow: 2d
