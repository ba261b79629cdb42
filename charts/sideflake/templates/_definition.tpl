{{/*
YAML: all that a pod gains, for the admission policy and for `sideflake inject`. It is made of the named templates.
`home` is for pods in the pool's namespace, and `away` for the others.
*/}}
{{- define "sideflake.definition" -}}
{{- $home := include "sideflake.poolNamespace" . -}}
format: 1
release: {{ quote .Release.Name }}
namespace: {{ quote .Release.Namespace }}
pool: {{ include "sideflake.pool" . | quote }}
poolNamespace: {{ quote $home }}
{{- if include "sideflake.poolIsHere" . }}
accounts: {{ include "sideflake.accounts" . }}
{{- if .Values.apply.enabled }}
restores: {{ (include "sideflake.poolSettings" . | fromJson).restores }}
{{- end }}
{{- end }}
labels:
  {{- include "sideflake.podLabels" . | nindent 2 }}
{{- with include "sideflake.podAnnotations" . }}
annotations:
  {{- . | nindent 2 }}
{{- end }}
imagePullSecrets: {{ include "sideflake.imagePullSecrets" . }}
volumeMounts:
  {{- include "sideflake.volumeMount" . | nindent 2 }}
{{- /* The sidecar would inherit root from the pod, and then refuse to start. */}}
{{- if and .Values.sidecar.securityContext (not (hasKey .Values.sidecar.securityContext "runAsUser")) }}
userInPlaceOfRoot: 65532
{{- end }}
{{- range $place, $namespace := dict "home" $home "away" "" }}
{{- $values := set (deepCopy $.Values) "poolNamespace" $home }}
{{- $context := dict "Values" $values "Chart" $.Chart "Subcharts" dict "Release" (dict "Namespace" $namespace) }}
{{ $place }}:
  initContainers:
    {{- include "sideflake.sidecar" $context | nindent 4 }}
  volumes:
    {{- include "sideflake.volumes" $context | nindent 4 }}
{{- end }}
{{- end -}}
