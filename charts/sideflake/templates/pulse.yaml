{{- /*
A sidecar with no app. It keeps the pool's pulse beating, so that a time without apps is not taken for a restore.
Each release in the pool's namespace runs one, so that none depends on another. One holds the pulse, and the rest stand by.
*/}}
{{- if include "sideflake.hasPulsePod" . }}
{{ include "sideflake.ownAccount" (list . "-pulse" (include "sideflake.baseRules" .)) }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "sideflake.metadata" (list . "-pulse") | nindent 2 }}
    app.kubernetes.io/component: pulse
spec:
  replicas: 1
  {{- /* The old pod ends only after the new one has beaten. */}}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      {{- include "sideflake.selectorLabels" . | nindent 6 }}
      app.kubernetes.io/component: pulse
  template:
    metadata:
      labels:
        {{- include "sideflake.labels" . | nindent 8 }}
        {{- include "sideflake.podLabels" . | nindent 8 }}
        app.kubernetes.io/component: pulse
        {{- with .Values.apply.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- with mergeOverwrite (include "sideflake.podAnnotations" . | fromYaml) (.Values.apply.podAnnotations | default dict) }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "sideflake.fullname" . }}-pulse
      {{- with include "sideflake.imagePullSecrets" . | fromJsonArray }}
      imagePullSecrets: {{ toJson . }}
      {{- end }}
      {{- with (.Values.pulse).priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      nodeSelector: {{ merge (dict "kubernetes.io/os" "linux") (.Values.apply.nodeSelector | default dict) | toJson }}
      {{- /* The usual 300 s are longer than the silence that raises a doubt. Of those that match, the first counts. */}}
      tolerations:
        {{- range list "not-ready" "unreachable" }}
        - {key: node.kubernetes.io/{{ . }}, operator: Exists, effect: NoExecute, tolerationSeconds: 20}
        {{- end }}
        {{- with .Values.apply.tolerations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      containers:
        {{- /* By this name, the label's policy sees that the pod needs no other sidecar. */}}
        - name: sideflake
          {{- include "sideflake.program" . | nindent 10 }}
          args: [serve, --pulse-only]
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - {name: SIDEFLAKE_POOL, value: {{ include "sideflake.pool" . | quote }}}
            - {name: SIDEFLAKE_METRICS_ADDR, value: ":{{ include "sideflake.port" . }}"}
            {{- /* Only the probe uses it. In an emptyDir, it would hold up `kubectl drain`. */}}
            - {name: SIDEFLAKE_SOCKET, value: /dev/shm/sideflake.sock}
            {{- range .Values.sidecar.env }}
            {{- if not (hasPrefix "SIDEFLAKE_" .name) | or (eq .name "SIDEFLAKE_LOG_FORMAT") }}
            - {{ toJson . }}
            {{- end }}
            {{- end }}
          {{- include "sideflake.probes" . | nindent 10 }}
          resources:
            {{- toYaml .Values.apply.resources | nindent 12 }}
          volumeMounts:
            {{- include "sideflake.tokenMount" . | nindent 12 }}
      volumes:
        {{- include "sideflake.tokenVolume" . | nindent 8 }}
{{- end }}
