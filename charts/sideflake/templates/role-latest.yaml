{{- /*
`helm rollback` brings back older Roles, but the pool keeps what was added since. These copies are hooks, which a
rollback leaves alone. They cannot be the only Roles, because Helm deletes a hook before it makes it again.
*/}}
{{- if include "sideflake.poolIsHere" . }}
{{- $hook := dict "helm.sh/hook" "pre-install,pre-upgrade" "helm.sh/hook-weight" "-9" "helm.sh/hook-delete-policy" "before-hook-creation" }}
{{- range include "sideflake.roles" . | fromJsonArray }}
{{- if .isShared }}
---
{{ include "sideflake.role" (list $ (set . "suffix" (print .suffix "-latest")) $hook) }}
{{- end }}
{{- end }}
{{- end }}
