title: Docusign
thirdParty: true
scheme:
  signature: X-DocuSign-Signature-*
  encoding: base64
eventType: /event
success: {status: 200}
maxBodySize: 25MiB
dedupeWindow: 15d
