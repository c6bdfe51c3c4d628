title: GitLab, with a secret token
scheme:
  type: header
  signature: X-Gitlab-Token
deliveryId: Idempotency-Key
eventType: X-Gitlab-Event
success: {status: 200}
