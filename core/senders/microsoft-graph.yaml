title: Microsoft Graph
note: >-
  The secret is the `clientState`. It is part of the body, which runs keep as it was sent.
scheme:
  type: header
  signature: item:/clientState
eventType: item:/changeType
success: {status: 200}
batch: value
handshakes:
  - when: query:validationToken
    proof: none
    reply:
      headers: {Content-Type: text/plain}
      body: "{query:validationToken}"
