{{- with .Values.monitoring.rules }}
{{- if .enabled }}
{{- /* Narrowed to this pool, so that the rules of two releases never both fire for one fault. */}}
{{- $pool := printf `pool_namespace="%s", pool="%s"` (include "sideflake.poolNamespace" $) (include "sideflake.pool" $) }}
{{- $group := first ($.Files.Get "files/alerts.yaml" | replace `pool!=""` $pool | fromYaml).groups }}
{{- $runbook := $.Values.monitoring.runbookUrl | default "docs/runbook.md" }}
{{- $alertLabels := .alertLabels | default dict }}
{{- $hasPulse := ne (toString (include "sideflake.poolSettings" $ | fromJson).restores) "ignore" }}
{{- $rules := list }}
{{- range $group.rules }}
{{- if .alert }}
{{- $_ := merge .labels $alertLabels }}
{{- $_ := set .annotations "runbook_url" (replace "docs/runbook.md" $runbook .annotations.runbook_url) }}
{{- end }}
{{- if or (ne (.alert | default "") "SideflakePulsePodMissing") $hasPulse }}
{{- $rules = append $rules . }}
{{- end }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "sideflake.fullname" $ }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- mergeOverwrite (include "sideflake.labels" $ | fromYaml) (.labels | default dict) | toYaml | nindent 4 }}
spec:
  groups:
    {{- list (set $group "rules" $rules) | toYaml | nindent 4 }}
{{- end }}
{{- end }}
