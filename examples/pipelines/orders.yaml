# Signed batches of orders. node/orders.ts sends each one on as a PATCH.
name: order-updates
state: live
queue: order-updates
path: /webhooks/orders
verify:
  secret: ${WEBHOOK_SECRET}
  header: X-Webhook-Signature
dataField: orders
orderBy: payload.id
respond: {wait: 25s}
