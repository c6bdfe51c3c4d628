title: Twitch EventSub
note: >-
  A revocation starts a run too. Its `Twitch-Eventsub-Message-Type` header says `revocation`.
scheme:
  signature: Twitch-Eventsub-Message-Signature
  prefix: sha256=
  encoding: hex
  signed: "{id}{timestamp}{body}"
  timestamp: Twitch-Eventsub-Message-Timestamp
  timestampUnit: rfc3339
  tolerance: 10m
deliveryId: Twitch-Eventsub-Message-Id
eventType: Twitch-Eventsub-Subscription-Type
success: {status: 200}
handshakes:
  - when: Twitch-Eventsub-Message-Type
    equals: webhook_callback_verification
    reply:
      headers: {Content-Type: text/plain}
      body: "{json:/challenge}"
