{{- if include "sideflake.poolIsHere" . }}
{{- /* Argo CD does not compare hooks, so it would never sync a change to the pool alone. */}}
{{- $checksum := dict "sideflake/hook-checksum" (include (print .Template.BasePath "/apply.yaml") . | sha256sum) }}
{{- range include "sideflake.roles" . | fromJsonArray }}
---
{{ include "sideflake.role" (list $ . (ternary $checksum dict (eq .suffix ""))) }}
{{- end }}
{{- end }}
