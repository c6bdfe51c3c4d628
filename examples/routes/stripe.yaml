# One Stripe endpoint for three consumers.
name: stripe
state: live
sender: stripe
verify:
  secret: ${STRIPE_WEBHOOK_SECRET}
samplePayload:
  id: evt_1
  type: invoice.paid
  data: {object: {customer: cus_1, amount_paid: 2450}}
routes:
  # An executor gets each customer's invoices one at a time, in order.
  billing:
    queue: billing
    filter: eventType.startsWith("invoice.")
    orderBy: payload.data.object.customer
  # load.sql inserts each batch into PostgreSQL with one statement.
  warehouse:
    queue: loader
    filter: eventType == "invoice.paid"
    transform: '{"id": payload.id, "customer": payload.data.object.customer, "cents": payload.data.object.amount_paid}'
    batch: {maxSize: 500, maxWait: 2s}
  # The server itself posts every event, signed, and under the endpoint's limit.
  crm:
    destination:
      url: ${CRM_URL}
      sign: {secret: "${CRM_SECRET}"}
    throttle: {limit: 10, period: 1s}
