{{/* What the sidecar shares with the chart's other containers. */}}

{{- define "sideflake.image" -}}
{{- with .Values.image -}}
{{- if .digest -}}
image: {{ printf "%s@%s" .repository .digest | quote }}
{{- else -}}
{{- /* toJson keeps a numeric tag such as 20260101 from turning into 2.0260101e+07. */ -}}
image: {{ printf "%s:%s" .repository (.tag | default $.Chart.AppVersion | toJson | trimAll "\"") | quote }}
{{- end }}
imagePullPolicy: {{ .pullPolicy }}
{{- end -}}
{{- end -}}

{{- define "sideflake.program" -}}
{{ include "sideflake.image" . }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  {{- toYaml .Values.sidecar.securityContext | nindent 2 }}
{{- end -}}

{{/* `--reuse-values` brings no default for a new value. */}}
{{- define "sideflake.port" -}}
{{- .Values.sidecar.port | default 9463 | int -}}
{{- end -}}

{{/* Takes (list $ NAME). Not empty if `sidecar.env` has it: server-side apply refuses a variable that is given twice. */}}
{{- define "sideflake.isInEnv" -}}
{{- range (first .).Values.sidecar.env }}{{ if eq .name (last $) }}true{{ end }}{{ end -}}
{{- end -}}

{{/* The port and the probes of `serve`. */}}
{{- define "sideflake.probes" -}}
ports:
  - {name: sideflake, containerPort: {{ include "sideflake.port" . }}}
{{- /* No readiness probe: in an API outage it would take every pod out of its Services. */}}
startupProbe:
  {{- /* The kubelet shows a command's output in the pod's events, and a mesh does not reroute it. */}}
  exec: {command: [/sideflake, ready]}
  periodSeconds: 1
  timeoutSeconds: 3
  failureThreshold: {{ int .Values.sidecar.startupTimeoutSeconds }}
livenessProbe:
  httpGet: {path: /livez, port: sideflake}
  periodSeconds: 10
  timeoutSeconds: 5
  failureThreshold: 6
{{- end -}}

{{/* JSON: a pod's `imagePullSecrets`. */}}
{{- define "sideflake.imagePullSecrets" -}}
{{- $references := list -}}
{{- range .Values.image.pullSecrets }}{{ $references = append $references (dict "name" .) }}{{ end -}}
{{- toJson $references -}}
{{- end -}}

{{- define "sideflake.storeEnv" -}}
- {name: SIDEFLAKE_POOL, value: {{ include "sideflake.pool" . | quote }}}
{{- with .Values.poolNamespace }}
- {name: SIDEFLAKE_NAMESPACE, value: {{ quote . }}}
{{- end }}
{{- if (.Values.redis.urlSecret).name }}
- name: SIDEFLAKE_REDIS_URL
  valueFrom: {secretKeyRef: {{ toJson .Values.redis.urlSecret }}}
{{- end }}
{{- if (.Values.redis.caSecret).name }}
- {name: SSL_CERT_FILE, value: /etc/sideflake/redis/ca.crt}
{{- end }}
{{- with .Values.sidecar.env }}
{{ toYaml . }}
{{- end }}
{{- end -}}

{{- define "sideflake.tokenMount" -}}
- {name: sideflake-token, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
{{- end -}}

{{- define "sideflake.storeMounts" -}}
{{ include "sideflake.tokenMount" . }}
{{- if (.Values.redis.caSecret).name }}
- {name: sideflake-redis-ca, mountPath: /etc/sideflake/redis, readOnly: true}
{{- end }}
{{- end -}}

{{/* A token of its own lets the pod keep `automountServiceAccountToken: false`. */}}
{{- define "sideflake.tokenVolume" -}}
- name: sideflake-token
  projected:
    sources:
      {{- /* The kubelet does not renew a terminating pod's token. The API server extends one of exactly 3607 s. */}}
      - serviceAccountToken: {path: token, expirationSeconds: 3607}
      - configMap:
          name: kube-root-ca.crt
          items: [{key: ca.crt, path: ca.crt}]
      - downwardAPI:
          items: [{path: namespace, fieldRef: {fieldPath: metadata.namespace}}]
{{- end -}}

{{- define "sideflake.storeVolumes" -}}
{{ include "sideflake.tokenVolume" . }}
{{- with .Values.redis.caSecret }}
{{- if .name }}
- name: sideflake-redis-ca
  secret:
    secretName: {{ quote .name }}
    items: [{key: {{ quote .key }}, path: ca.crt}]
{{- end }}
{{- end }}
{{- end -}}
