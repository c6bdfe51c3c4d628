title: Dropbox
note: >-
  Separate events can have the same body, so do not dedupe on it.
thirdParty: true
scheme:
  signature: X-Dropbox-Signature
  encoding: hex
success: {status: 200}
handshakes:
  - method: GET
    when: query:challenge
    proof: none
    reply:
      headers: {Content-Type: text/plain}
      body: "{query:challenge}"
