title: Notion
note: >-
  Leave the secret out. Notion offers it in its handshake: confirm the offer, and paste the same value into Notion.
scheme:
  signature: X-Notion-Signature
  prefix: sha256=
  encoding: hex
deliveryId: /id
eventType: /type
success: {status: 200}
dedupeWindow: 2d
handshakes:
  - when: /verification_token
    proof: offers-secret
