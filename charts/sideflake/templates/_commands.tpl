{{/* What the hook and the admin pod share: both run sideflake's commands on the pool. */}}

{{/* Few names here: RBAC cannot confine a POST, and the record may list more than the values do. */}}
{{- define "sideflake.commandRules" -}}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, update, create]
- apiGroups: [""]
  resources: [configmaps]
  verbs: [get, update, create]
- apiGroups: [""]
  resources: [secrets]
  verbs: [create]
{{ include "sideflake.keyRule" . }}
{{- end -}}

{{/* `recover` puts the right key back. */}}
{{- define "sideflake.adminRules" -}}
{{ include "sideflake.commandRules" . }}
- apiGroups: [""]
  resources: [secrets]
  verbs: [update]
  resourceNames: [sideflake-{{ include "sideflake.pool" . }}]
{{- end -}}

{{/* A pod template that ends within `spec`. Takes (list $ COMPONENT ARGS), with the arguments as JSON. */}}
{{- define "sideflake.commandPod" -}}
{{- $component := index . 1 -}}
{{- $args := last . -}}
{{- with first . -}}
metadata:
  labels:
    {{- include "sideflake.labels" . | nindent 4 }}
    app.kubernetes.io/component: {{ $component }}
    {{- with .Values.apply.podLabels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
  annotations:
    {{- with .Values.apply.podAnnotations }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
    {{- /* Not a ConfigMap, whose name could be that of some pool's record. */}}
    sideflake/pool-file: |2
      {{- include "sideflake.poolFile" . | trimSuffix "\n" | nindent 6 }}
spec:
  serviceAccountName: {{ include "sideflake.fullname" . }}-{{ $component }}
  {{- with include "sideflake.imagePullSecrets" . | fromJsonArray }}
  imagePullSecrets: {{ toJson . }}
  {{- end }}
  {{- with .Values.apply.nodeSelector }}
  nodeSelector: {{ toJson . }}
  {{- end }}
  {{- with .Values.apply.tolerations }}
  tolerations: {{ toJson . }}
  {{- end }}
  containers:
    - name: {{ $component }}
      {{- include "sideflake.program" . | nindent 6 }}
      args: {{ $args }}
      env:
        {{- include "sideflake.storeEnv" . | nindent 8 }}
        {{- if not (include "sideflake.isInEnv" (list . "SIDEFLAKE_STORE")) }}
        - {name: SIDEFLAKE_STORE, value: kubernetes}
        {{- end }}
        {{- if .Values.redis.durable }}
        - {name: SIDEFLAKE_REDIS_DURABLE, value: "true"}
        {{- end }}
      resources:
        {{- toYaml .Values.apply.resources | nindent 8 }}
      volumeMounts:
        - {name: pool-file, mountPath: /etc/sideflake/pool, readOnly: true}
        {{- include "sideflake.storeMounts" . | nindent 8 }}
  volumes:
    - name: pool-file
      downwardAPI:
        items:
          - path: pool.yaml
            fieldRef: {fieldPath: "metadata.annotations['sideflake/pool-file']"}
    {{- include "sideflake.storeVolumes" . | nindent 4 }}
{{- end -}}
{{- end -}}
