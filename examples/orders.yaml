# A live trigger that accepts only requests signed with the secret in WEBHOOK_SECRET.
#   WEBHOOK_SECRET=... hookrun apply -f examples/orders.yaml
name: orders
label: Shop orders
state: live
verify:
  type: hmac-sha256
  secret: ${WEBHOOK_SECRET}
  header: X-Hub-Signature-256
