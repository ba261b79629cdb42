apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: default
images:
  # Where you pushed the image built from the Dockerfile.
  - {name: sideflake, newName: sideflake}
resources:
  - access.yaml
  - apply.yaml
  # Keep it running, or a time with no app makes counters skip ahead.
  - pulse.yaml
  # An example of a pod with the sidecar. Copy from it, then leave it out.
  - demo.yaml
  # An idle pod for `kubectl exec`, whose account may change the pool.
  # - admin.yaml
# For the first install, uncomment this, write down today's date, and keep it. After that day, a missing pool counts as lost.
# patches:
#   - target: {kind: Job, name: sideflake-apply}
#     patch: |
#       - {op: add, path: /spec/template/spec/containers/0/args/-, value: --create=YYYY-MM-DD}
