title: Jira
note: >-
  For admin webhooks. Those of apps carry a JWT, which is not supported.
thirdParty: true
scheme:
  signature: X-Hub-Signature
  prefix: sha256=
  encoding: hex
deliveryId: X-Atlassian-Webhook-Identifier
eventType: /webhookEvent
success: {status: 200}
