title: GitLab, with a signing token
scheme:
  keyEncoding: base64
  keyPrefix: whsec_
  signature: webhook-signature
  prefix: "v1,"
  encoding: base64
  separator: " "
  signed: "{id}.{timestamp}.{body}"
  timestamp: webhook-timestamp
  timestampUnit: seconds
deliveryId: webhook-id
eventType: X-Gitlab-Event
success: {status: 200}
