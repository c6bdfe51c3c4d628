apiVersion: v2
name: hookrun
description: A durable webhook receiver that gives a workflow its own URL
type: application
version: 0.1.0
appVersion: 0.1.0
