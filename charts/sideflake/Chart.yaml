apiVersion: v2
name: sideflake
description: A sidecar that serves unique IDs to its pod over a Unix socket
type: application
version: 0.3.0
appVersion: 0.3.0
# Native sidecars are on by default from 1.29.
kubeVersion: ">=1.29.0-0"
keywords: [snowflake, id, sidecar]
