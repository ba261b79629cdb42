{{- /* A pod to `kubectl exec` into. With `kubectl run`, an export would put the key in a pod's log. */}}
{{- if (.Values.admin).enabled }}
{{- if not (include "sideflake.poolIsHere" .) }}{{ fail "admin.enabled: set it in the release of the pool's own namespace" }}{{ end }}
{{ include "sideflake.ownAccount" (list . "-admin" (include "sideflake.adminRules" .)) }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "sideflake.metadata" (list . "-admin") | nindent 2 }}
    app.kubernetes.io/component: admin
spec:
  selector:
    matchLabels:
      {{- include "sideflake.selectorLabels" . | nindent 6 }}
      app.kubernetes.io/component: admin
  template:
    {{- include "sideflake.commandPod" (list . "admin" `["idle"]`) | nindent 4 }}
{{- end }}
