# Rendered from charts/sideflake by manifests/render.
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: sideflake-pulse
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
  name: sideflake-pulse
  namespace: "default"
  labels:
    app.kubernetes.io/name: sideflake
    app.kubernetes.io/instance: "sideflake"
    app.kubernetes.io/version: "0.3.0"
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get]
    resourceNames: [sideflake-default]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, update, create]
    resourceNames: [sideflake-default-pulse]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: sideflake-pulse
  namespace: "default"
  labels:
    app.kubernetes.io/name: sideflake
    app.kubernetes.io/instance: "sideflake"
    app.kubernetes.io/version: "0.3.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "sideflake-pulse"}
subjects:
  - {kind: ServiceAccount, name: "sideflake-pulse", namespace: "default"}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: sideflake-pulse
  namespace: "default"
  labels:
    app.kubernetes.io/name: sideflake
    app.kubernetes.io/instance: "sideflake"
    app.kubernetes.io/version: "0.3.0"
    app.kubernetes.io/component: pulse
spec:
  replicas: 1
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      app.kubernetes.io/name: sideflake
      app.kubernetes.io/instance: "sideflake"
      app.kubernetes.io/component: pulse
  template:
    metadata:
      labels:
        app.kubernetes.io/name: sideflake
        app.kubernetes.io/instance: "sideflake"
        app.kubernetes.io/version: "0.3.0"
        sideflake/pool: "default"
        app.kubernetes.io/component: pulse
    spec:
      serviceAccountName: sideflake-pulse
      nodeSelector: {"kubernetes.io/os":"linux"}
      tolerations:
        - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 20}
        - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 20}
      containers:
        - name: sideflake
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
          args: [serve, --pulse-only]
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - {name: SIDEFLAKE_POOL, value: "default"}
            - {name: SIDEFLAKE_METRICS_ADDR, value: ":9463"}
            - {name: SIDEFLAKE_SOCKET, value: /dev/shm/sideflake.sock}
          ports:
            - {name: sideflake, containerPort: 9463}
          startupProbe:
            exec: {command: [/sideflake, ready]}
            periodSeconds: 1
            timeoutSeconds: 3
            failureThreshold: 900
          livenessProbe:
            httpGet: {path: /livez, port: sideflake}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            limits:
              cpu: 100m
              memory: 128Mi
            requests:
              cpu: 10m
              memory: 32Mi
          volumeMounts:
            - {name: sideflake-token, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
      volumes:
        - name: sideflake-token
          projected:
            sources:
              - serviceAccountToken: {path: token, expirationSeconds: 3607}
              - configMap:
                  name: kube-root-ca.crt
                  items: [{key: ca.crt, path: ca.crt}]
              - downwardAPI:
                  items: [{path: namespace, fieldRef: {fieldPath: metadata.namespace}}]
