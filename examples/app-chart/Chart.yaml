apiVersion: v2
name: shop
description: An app whose pods get their IDs from the sideflake sidecar
version: 0.1.0
dependencies:
  - name: sideflake
    version: ~0.3.0
    repository: file://../../charts/sideflake
