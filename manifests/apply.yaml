# Rendered from charts/sideflake by manifests/render.
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: sideflake-apply
  namespace: "default"
  labels:
    app.kubernetes.io/name: sideflake
    app.kubernetes.io/instance: "sideflake"
    app.kubernetes.io/version: "0.3.0"
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: sideflake-apply
  namespace: "default"
  labels:
    app.kubernetes.io/name: sideflake
    app.kubernetes.io/instance: "sideflake"
    app.kubernetes.io/version: "0.3.0"
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, update, create]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, update, create]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get]
    resourceNames: [sideflake-default]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: sideflake-apply
  namespace: "default"
  labels:
    app.kubernetes.io/name: sideflake
    app.kubernetes.io/instance: "sideflake"
    app.kubernetes.io/version: "0.3.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: sideflake-apply}
subjects:
  - {kind: ServiceAccount, name: sideflake-apply, namespace: "default"}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: sideflake-apply
  namespace: "default"
  labels:
    app.kubernetes.io/name: sideflake
    app.kubernetes.io/instance: "sideflake"
    app.kubernetes.io/version: "0.3.0"
spec:
  activeDeadlineSeconds: 240
  backoffLimit: 3
  # A wrong or unsafe pool file does not get better on a retry.
  podFailurePolicy:
    rules:
      - action: FailJob
        onExitCodes: {containerName: apply, operator: In, values: [2, 4]}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: sideflake
        app.kubernetes.io/instance: "sideflake"
        app.kubernetes.io/version: "0.3.0"
        app.kubernetes.io/component: apply
      annotations:
        sideflake/pool-file: |2
          {
            "generators": {
              "code": {
                "kind": "code",
                "length": 7
              },
              "snowflake": {
                "kind": "snowflake"
              }
            },
            "machine_ids": "0-255",
            "restores": "guard"
          }
    spec:
      serviceAccountName: sideflake-apply
      containers:
        - name: apply
          image: "sideflake:0.3.0"
          imagePullPolicy: IfNotPresent
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
            runAsNonRoot: true
            seccompProfile:
              type: RuntimeDefault
          args: ["apply","--config","/etc/sideflake/pool/pool.yaml"]
          env:
            - {name: SIDEFLAKE_POOL, value: "default"}
            - {name: SIDEFLAKE_STORE, value: kubernetes}
          resources:
            limits:
              cpu: 100m
              memory: 128Mi
            requests:
              cpu: 10m
              memory: 32Mi
          volumeMounts:
            - {name: pool-file, mountPath: /etc/sideflake/pool, readOnly: true}
            - {name: sideflake-token, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
      volumes:
        - name: pool-file
          downwardAPI:
            items:
              - path: pool.yaml
                fieldRef: {fieldPath: "metadata.annotations['sideflake/pool-file']"}
        - name: sideflake-token
          projected:
            sources:
              - serviceAccountToken: {path: token, expirationSeconds: 3607}
              - configMap:
                  name: kube-root-ca.crt
                  items: [{key: ca.crt, path: ca.crt}]
              - downwardAPI:
                  items: [{path: namespace, fieldRef: {fieldPath: metadata.namespace}}]
      restartPolicy: Never
