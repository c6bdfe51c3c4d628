# A flurry of pushes to a branch makes one build, of the last. Those that come during a build make the next.
name: pushes
state: live
queue: builds
sender: github
verify:
  secret: ${GITHUB_WEBHOOK_SECRET}
filter: eventType == "push" && !payload.deleted
orderBy: "[payload.repository.full_name, payload.ref]"
debounce: {quiet: 3s, maxWait: 1m}
transform: '{"repository": payload.repository.full_name, "ref": payload.ref, "commit": payload.after}'
samplePayload:
  ref: refs/heads/main
  after: 6113728f27ae82c7b1a177c8d03f9e96e0adf246
  deleted: false
  repository: {full_name: shop/site}
