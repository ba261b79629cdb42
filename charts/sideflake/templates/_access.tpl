{{/* Who may use the pool, and what that allows. */}}

{{/* What every sidecar needs. With names, `create` allows only a PUT, which is how a sidecar makes a missing Lease. */}}
{{- define "sideflake.baseRules" -}}
{{- $record := printf "sideflake-%s" (include "sideflake.pool" .) -}}
- apiGroups: [""]
  resources: [configmaps]
  verbs: [get]
  resourceNames: [{{ $record }}]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, update, create]
  resourceNames: [{{ $record }}-pulse]
{{- end -}}

{{- define "sideflake.rules" -}}
{{ include "sideflake.baseRules" . }}
- apiGroups: [""]
  resources: [configmaps]
  verbs: [get, update]
  resourceNames:
    {{- include "sideflake.counterNames" . | fromJsonArray | toYaml | nindent 4 }}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, update, create]
  resourceNames:
    {{- include "sideflake.leaseNames" . | fromJsonArray | toYaml | nindent 4 }}
{{- end -}}

{{/* JSON: the accounts that may use the pool, each with `namespace` and `serviceAccount`. */}}
{{- define "sideflake.accounts" -}}
{{- $clients := prepend .Values.clients (dict "serviceAccount" (include "sideflake.serviceAccountName" .)) -}}
{{- if .Values.injection.enabled -}}
{{- range .Values.injection.serviceAccounts }}{{ $clients = append $clients (dict "serviceAccount" .) }}{{ end -}}
{{- end -}}
{{- $accounts := list -}}
{{- range $clients -}}
{{- $accounts = append $accounts (dict "namespace" (.namespace | default $.Release.Namespace) "serviceAccount" (tpl .serviceAccount $)) -}}
{{- end -}}
{{- $accounts | uniq | toJson -}}
{{- end -}}

{{- define "sideflake.subjects" -}}
{{- $subjects := list -}}
{{- range include "sideflake.accounts" . | fromJsonArray -}}
{{- $subject := dict "kind" "ServiceAccount" "namespace" .namespace "name" .serviceAccount -}}
{{- if eq .serviceAccount "*" -}}
{{- $subject = dict "apiGroup" "rbac.authorization.k8s.io" "kind" "Group" "name" (print "system:serviceaccounts:" .namespace) -}}
{{- end -}}
{{- $subjects = append $subjects $subject -}}
{{- end -}}
{{- toYaml $subjects -}}
{{- end -}}

{{/* The subjects of other namespaces. A pod cannot mount a Secret from there, so they read the key through the API. */}}
{{- define "sideflake.keyReaders" -}}
{{- $readers := list -}}
{{- range include "sideflake.subjects" . | fromYamlArray -}}
{{- if ne (.namespace | default (trimPrefix "system:serviceaccounts:" .name)) $.Release.Namespace -}}
{{- $readers = append $readers . -}}
{{- end -}}
{{- end -}}
{{- toYaml $readers -}}
{{- end -}}
