# For payment.py and payment.ts, which pause each run until the payment's provider calls back.
name: payments
state: live
queue: payments
verify:
  secret: ${WEBHOOK_SECRET}
samplePayload: {order: 7, total: "24.50"}
