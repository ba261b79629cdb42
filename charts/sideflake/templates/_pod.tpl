{{/* The templates that add the sidecar to a pod. Each takes this chart's root context or a parent's. */}}

{{/* An item of `initContainers`. Put it before any init container that needs IDs. */}}
{{- define "sideflake.sidecar" -}}
{{- with .Subcharts.sideflake | default . -}}
{{- $_ := include "sideflake.pool" . -}}
- name: sideflake
  {{- include "sideflake.program" . | nindent 2 }}
  args: [serve]
  restartPolicy: Always
  env:
    - name: POD_NAME
      valueFrom: {fieldRef: {fieldPath: metadata.name}}
    {{- if not (include "sideflake.isInEnv" (list . "SIDEFLAKE_METRICS_ADDR")) }}
    - {name: SIDEFLAKE_METRICS_ADDR, value: ":{{ include "sideflake.port" . }}"}
    {{- end }}
    {{- if not (include "sideflake.isInEnv" (list . "SIDEFLAKE_GENERATORS")) }}
    - name: SIDEFLAKE_GENERATORS
      valueFrom: {fieldRef: {fieldPath: "metadata.annotations['sideflake/generators']"}}
    {{- end }}
    {{- if include "sideflake.poolIsHere" . }}
    - {name: SIDEFLAKE_KEY_FILE, value: /etc/sideflake/key/key}
    {{- end }}
    {{- include "sideflake.storeEnv" . | nindent 4 }}
  {{- include "sideflake.probes" . | nindent 2 }}
  resources:
    {{- toYaml .Values.sidecar.resources | nindent 4 }}
  volumeMounts:
    - {name: sideflake-socket, mountPath: /run/sideflake}
    {{- if include "sideflake.poolIsHere" . }}
    - {name: sideflake-key, mountPath: /etc/sideflake/key, readOnly: true}
    {{- end }}
    {{- include "sideflake.storeMounts" . | nindent 4 }}
{{- end -}}
{{- end -}}

{{/* Items of `volumes`. */}}
{{- define "sideflake.volumes" -}}
{{- with .Subcharts.sideflake | default . -}}
{{- /* In memory, because the cluster autoscaler does not evict pods with an emptyDir on disk. */ -}}
- name: sideflake-socket
  emptyDir: {medium: Memory, sizeLimit: 1Mi}
{{- /* In another namespace, a Secret of this name would be some other pool's. */}}
{{- if include "sideflake.poolIsHere" . }}
{{- /* Optional, so that without it the sidecar starts and says what is missing. */}}
- name: sideflake-key
  secret: {secretName: sideflake-{{ include "sideflake.pool" . }}, optional: true}
{{- end }}
{{ include "sideflake.storeVolumes" . }}
{{- end -}}
{{- end -}}

{{/* An item of an app container's `volumeMounts`. The socket is /run/sideflake/sideflake.sock. */}}
{{- define "sideflake.volumeMount" -}}
- {name: sideflake-socket, mountPath: /run/sideflake, readOnly: true}
{{- end -}}

{{/* The PodMonitor finds pods by this label. */}}
{{- define "sideflake.podLabels" -}}
sideflake/pool: {{ include "sideflake.pool" . | quote }}
{{- end -}}

{{/* Empty unless monitoring.scrapeAnnotations is set. */}}
{{- define "sideflake.podAnnotations" -}}
{{- with .Subcharts.sideflake | default . -}}
{{- if .Values.monitoring.scrapeAnnotations -}}
prometheus.io/scrape: "true"
prometheus.io/port: {{ include "sideflake.port" . | quote }}
prometheus.io/path: /metrics
{{- end -}}
{{- end -}}
{{- end -}}
