# Rendered from charts/sideflake by manifests/render.
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: sideflake-demo
  namespace: "default"
  labels:
    app.kubernetes.io/name: sideflake
    app.kubernetes.io/instance: "sideflake"
    app.kubernetes.io/version: "0.3.0"
    app.kubernetes.io/component: demo
spec:
  replicas: 3
  selector:
    matchLabels:
      app.kubernetes.io/name: sideflake
      app.kubernetes.io/instance: "sideflake"
      app.kubernetes.io/component: demo
  template:
    metadata:
      labels:
        app.kubernetes.io/name: sideflake
        app.kubernetes.io/instance: "sideflake"
        app.kubernetes.io/version: "0.3.0"
        sideflake/pool: "default"
        app.kubernetes.io/component: demo
    spec:
      serviceAccountName: sideflake
      automountServiceAccountToken: false
      initContainers:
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
          args: [serve]
          restartPolicy: Always
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - {name: SIDEFLAKE_METRICS_ADDR, value: ":9463"}
            - name: SIDEFLAKE_GENERATORS
              valueFrom: {fieldRef: {fieldPath: "metadata.annotations['sideflake/generators']"}}
            - {name: SIDEFLAKE_KEY_FILE, value: /etc/sideflake/key/key}
            - {name: SIDEFLAKE_POOL, value: "default"}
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
              cpu: 1
              memory: 96Mi
            requests:
              cpu: 10m
              memory: 24Mi
          volumeMounts:
            - {name: sideflake-socket, mountPath: /run/sideflake}
            - {name: sideflake-key, mountPath: /etc/sideflake/key, readOnly: true}
            - {name: sideflake-token, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
      containers:
        - name: app
          image: "sideflake:0.3.0"
          imagePullPolicy: IfNotPresent
          args: [next, "snowflake", --every, 1s]
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
            runAsNonRoot: true
            seccompProfile:
              type: RuntimeDefault
          resources:
            limits:
              cpu: 100m
              memory: 128Mi
            requests:
              cpu: 10m
              memory: 32Mi
          volumeMounts:
            - {name: sideflake-socket, mountPath: /run/sideflake, readOnly: true}
      volumes:
        - name: sideflake-socket
          emptyDir: {medium: Memory, sizeLimit: 1Mi}
        - name: sideflake-key
          secret: {secretName: sideflake-default, optional: true}
        - name: sideflake-token
          projected:
            sources:
              - serviceAccountToken: {path: token, expirationSeconds: 3607}
              - configMap:
                  name: kube-root-ca.crt
                  items: [{key: ca.crt, path: ca.crt}]
              - downwardAPI:
                  items: [{path: namespace, fieldRef: {fieldPath: metadata.namespace}}]
