title: Sentry
scheme:
  signature: Sentry-Hook-Signature
  encoding: hex
deliveryId: Request-ID
eventType: Sentry-Hook-Resource
success: {status: 200}
