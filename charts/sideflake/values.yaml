image:
  # Where you pushed the image built from the Dockerfile.
  repository: sideflake
  # Empty means the chart's appVersion.
  tag: ""
  # "sha256:..."; it wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
  # Names of pull Secrets.
  pullSecrets: []

# IDs are unique within one generator of one pool. Releases with the same poolName in one namespace share a pool.
poolName: default
# Joins the pool of another namespace, whose release must list this service account under `clients`.
# This release then runs no hook and makes no Role.
poolNamespace: ""

# The pool file. The hook only adds to a pool, and fails on a change that could repeat an ID.
pool:
  # One for each running sidecar. A killed sidecar's stays reserved for up to lease_duration.
  machine_ids: 0-255
  # lease_duration: 10m
  # max_clock_skew: 30s
  # shard: 0/1
  # `guard` keeps IDs unique after a restore of etcd, and needs the pulse pod to run at all times.
  # `ignore` runs no such pod, and is for clusters that sleep at night or are thrown away.
  # restores: guard
  # Helm merges yours with these two. Set one to null to leave it out.
  generators:
    snowflake: {kind: snowflake}
    code: {kind: code, length: 7}
# The text of a whole pool file, used in place of `pool`: --set-file poolFile=pool.yaml
# Only `pool.restores` still counts, if the file leaves it out.
poolFile: ""

# The Job that runs `sideflake apply` before each install and upgrade.
apply:
  # Turn it off when another release in this namespace looks after the pool.
  enabled: true
  # Whether a missing pool is created. A lost pool looks like a first install, and would repeat IDs if it started over.
  #   "":     only if it keeps no counter in the cluster
  #   a date: until that day has ended. Write down the day of the first install, such as 2027-01-31, and keep it.
  #   always: for clusters whose IDs are thrown away
  #   never:  not even a pool without counters
  create: ""
  activeDeadlineSeconds: 240
  # Also for the pulse pod, the admin pod, and the apps of the demo and the test.
  resources:
    requests: {cpu: 10m, memory: 32Mi}
    limits: {cpu: 100m, memory: 128Mi}
  # These four are also for the pulse pod and the admin pod.
  podAnnotations: {}
  podLabels: {}
  nodeSelector: {}
  tolerations: []

# The pod that tells an outage from a restore of etcd. `pool.restores: ignore` turns it off.
pulse:
  priorityClassName: ""

# An idle pod whose account may read and change the pool, key included:
#   kubectl exec -i deployment/<release>-sideflake-admin -- /sideflake status
admin:
  enabled: false

# An account that may use the pool. The demo and `helm test` run as it, and your pods can.
serviceAccount:
  create: true
  # Empty means the release's full name.
  name: ""
  annotations: {}

# More accounts that may use the pool. `namespace` defaults to the release's, and "*" is every account in it.
# With `generators`, an account gets only the rights that those need. Without, it may use them all.
#   - {namespace: shop, serviceAccount: web, generators: [snowflake]}
#   - {serviceAccount: "{{ .Release.Name }}-worker"}
clients: []

sidecar:
  resources:
    requests: {cpu: 10m, memory: 24Mi}
    # The process stays under 48Mi. The rest is for replies that wait in the kernel's socket buffers.
    # Some namespaces admit no pod without a CPU limit. The sidecar has one thread, so this one never holds it back.
    limits: {cpu: 1, memory: 96Mi}
  # Also for the chart's own pods. Without runAsUser, the pod's UID applies, or else the image's 65532.
  securityContext:
    runAsNonRoot: true
    allowPrivilegeEscalation: false
    readOnlyRootFilesystem: true
    capabilities: {drop: [ALL]}
    seccompProfile: {type: RuntimeDefault}
  # How long the kubelet waits for `sideflake ready` before it restarts the sidecar. The app does not start until then.
  startupTimeoutSeconds: 900
  # For metrics and probes. With `inject` or the label, the pod annotation sideflake/port wins.
  port: 9463
  # More variables, for the chart's own pods too.
  env: []

# For generators that use Redis. The Secrets must exist before the install, in every namespace with sidecars.
redis:
  # Holds a redis:// or rediss:// URL.
  urlSecret: {name: "", key: url}
  # Holds the CA certificates in PEM. rediss:// needs it, because the image has none.
  caSecret: {name: "", key: ca.crt}
  # Your word that this Redis loses no acknowledged write, although it has no append-only file.
  durable: false

# Adds the sidecar to pods labelled `sideflake/pool: <poolName>`, in this namespace and those of `clients`.
# It needs MutatingAdmissionPolicy: Kubernetes 1.36, or 1.34 with the feature turned on.
injection:
  enabled: false
  # The accounts of this namespace that may use the pool while injection is on.
  serviceAccounts: ["*"]

# Pods that log an ID every second.
demo:
  enabled: false
  replicas: 3
  # The app container's UID. Without one, the cluster may assign it.
  runAsUser: null

monitoring:
  # Where your team reads docs/runbook.md. Each alert links to its steps under this address.
  runbookUrl: ""
  # prometheus.io/* annotations on pods with the sidecar, for a Prometheus without the operator.
  scrapeAnnotations: false
  # For the Prometheus operator. kube-prometheus-stack selects both by `labels: {release: <its release>}`.
  podMonitor:
    enabled: false
    labels: {}
    interval: 30s
  rules:
    enabled: false
    labels: {}
    # Added to every alert, for routing.
    alertLabels: {}
  # A ConfigMap for Grafana's dashboard loader.
  dashboard:
    enabled: false
    labels:
      grafana_dashboard: "1"
    # Empty means the release's.
    namespace: ""

# Replaces `<release>-sideflake` in the names of the chart's objects. The pool's objects are named after poolName.
fullnameOverride: ""
# Added to the chart's objects.
commonLabels: {}
