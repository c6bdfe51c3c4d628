# Batches of leads, at a limited rate. python/leads.py cleans each one and inserts it into PostgreSQL.
name: leads
state: live
queue: leads
path: /webhooks/leads
verify: none
dataField: leads
queueSize: 500
maxConcurrent: 4
rateLimit: {requestsPerSecond: 20, burst: 40}
