title: CloudEvents
note: >-
  An id counts together with its `source`.
scheme:
  type: bearer
  signature: [Authorization, query:access_token]
deliveryId: [ce-id, /id]
eventType: [ce-type, /type]
success: {status: 202}
deliveryIdScope: [ce-source, /source]
handshakes:
  - method: OPTIONS
    when: WebHook-Request-Origin
    proof: none
    reply:
      headers:
        WebHook-Allowed-Origin: "{header:WebHook-Request-Origin}"
        WebHook-Allowed-Rate: "{header:WebHook-Request-Rate|or:*}"
        Allow: POST
