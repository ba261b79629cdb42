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

{{/* Takes (list RESOURCE VERBS NAMES). It is empty without names, since such a rule would allow every object. */}}
{{- define "sideflake.rule" -}}
{{- if last . -}}
- apiGroups: [{{ ternary "coordination.k8s.io" `""` (eq (first .) "leases") }}]
  resources: [{{ first . }}]
  verbs: [{{ index . 1 }}]
  resourceNames:
    {{- last . | toYaml | nindent 4 }}
{{- end -}}
{{- end -}}

{{- define "sideflake.keyRule" -}}
- apiGroups: [""]
  resources: [secrets]
  verbs: [get]
  resourceNames: [sideflake-{{ include "sideflake.pool" . }}]
{{- end -}}

{{/*
JSON: the accounts that may use the pool, each with `namespace` and `serviceAccount`, and with `generators` if it may
use only some. Those of one account add up, with those of its namespace's "*".
*/}}
{{- define "sideflake.accounts" -}}
{{- $clients := prepend (.Values.clients | default list) (dict "serviceAccount" (include "sideflake.serviceAccountName" .)) -}}
{{- if .Values.injection.enabled -}}
{{- range .Values.injection.serviceAccounts }}{{ $clients = append $clients (dict "serviceAccount" .) }}{{ end -}}
{{- end -}}
{{- $given := list -}}
{{- range $clients -}}
{{- $account := dict "namespace" (.namespace | default $.Release.Namespace) "serviceAccount" (tpl .serviceAccount $) -}}
{{- $given = append $given (set $account "generators" (.generators | default (list "*"))) -}}
{{- end -}}
{{- $accounts := list -}}
{{- range $each := $given -}}
{{- $generators := list -}}
{{- range $given -}}
{{- if and (eq .namespace $each.namespace) (has .serviceAccount (list $each.serviceAccount "*")) -}}
{{- $generators = concat $generators .generators -}}
{{- end -}}
{{- end -}}
{{- $account := omit $each "generators" -}}
{{- if not (has "*" $generators) }}{{ $_ := set $account "generators" (uniq $generators | sortAlpha) }}{{ end -}}
{{- $accounts = append $accounts $account -}}
{{- end -}}
{{- $accounts | uniq | toJson -}}
{{- end -}}

{{/*
JSON: the Roles, each with `suffix`, `rules` as YAML, and `accounts`. One `isShared` if it follows the pool, and not one
account's list. A pod cannot mount a Secret of another namespace, so accounts there read the key through the API.
*/}}
{{- define "sideflake.roles" -}}
{{- $needs := include "sideflake.needs" . | fromJson -}}
{{- $base := include "sideflake.baseRules" . -}}
{{- $keyRule := include "sideflake.keyRule" . -}}
{{- $roles := list -}}
{{- $full := list -}}
{{- $fullAway := list -}}
{{- $listing := list -}}
{{- $leasing := list -}}
{{- range $account := include "sideflake.accounts" . | fromJsonArray -}}
  {{- $isAway := ne .namespace $.Release.Namespace -}}
  {{- if not .generators -}}
    {{- $full = append $full . -}}
    {{- if $isAway }}{{ $fullAway = append $fullAway . }}{{ end -}}
  {{- else -}}
    {{- $own := list -}}
    {{- $counters := list -}}
    {{- range .generators -}}
      {{- if not (hasKey $needs .) -}}
        {{- fail (printf "clients: %s lists generator %s, but the pool has only %s" $account.serviceAccount . (keys $needs | sortAlpha | join ", ")) -}}
      {{- end -}}
      {{- $own = concat $own (get $needs .) -}}
      {{- if has "counter" (get $needs .) }}{{ $counters = append $counters (printf "sideflake-%s.%s" (include "sideflake.pool" $) .) }}{{ end -}}
    {{- end -}}
    {{- if has "lease" $own }}{{ $leasing = append $leasing . }}{{ end -}}
    {{- $listing = append $listing . -}}
    {{- $rules := list (include "sideflake.rule" (list "configmaps" "update" $counters)) (ternary $keyRule "" (and $isAway (has "key" $own))) -}}
    {{- $suffix := printf ":%s:%s" .namespace .serviceAccount | trimSuffix ":*" -}}
    {{- with compact $rules }}{{ $roles = append $roles (dict "suffix" $suffix "rules" (join "\n" .) "accounts" (list $account)) }}{{ end -}}
  {{- end -}}
{{- end -}}

{{- $leases := include "sideflake.leaseNames" . | fromJsonArray -}}
{{- $counters := include "sideflake.counterNames" . | fromJsonArray -}}
{{- $writing := list $base (include "sideflake.rule" (list "configmaps" "get, update" $counters)) (include "sideflake.rule" (list "leases" "get, update, create" $leases)) -}}
{{- /* The runbook runs `sideflake status` in an app's pod, and that reads them all. */ -}}
{{- $reading := list $base (include "sideflake.rule" (list "configmaps" "get" $counters)) (include "sideflake.rule" (list "leases" "get" $leases)) -}}
{{- $hasCodes := false -}}
{{- range $needs }}{{ $hasCodes = or $hasCodes (has "key" .) }}{{ end -}}
{{- $shared := list
  (dict "suffix" "" "rules" (join "\n" $writing) "accounts" $full)
  (dict "suffix" "-key" "rules" (ternary $keyRule "[]" $hasCodes) "accounts" $fullAway)
  (dict "suffix" "-read" "rules" (join "\n" $reading) "accounts" $listing)
  (dict "suffix" "-leases" "rules" (include "sideflake.rule" (list "leases" "update, create" $leases)) "accounts" $leasing) -}}
{{- range reverse $shared }}{{ if .accounts }}{{ $roles = prepend $roles (set . "isShared" true) }}{{ end }}{{ end -}}
{{- toJson $roles -}}
{{- end -}}

{{/* A Role and its binding. Takes (list $ ROLE ANNOTATIONS), with an item of `sideflake.roles`. */}}
{{- define "sideflake.role" -}}
{{- $root := first . -}}
{{- $role := index . 1 -}}
{{- $metadata := include "sideflake.metadata" (list $root $role.suffix) -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- $metadata | nindent 2 }}
  {{- with last . }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
rules:
  {{- $role.rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ print (include "sideflake.fullname" $root) $role.suffix | quote }}}
subjects:
  {{- range $role.accounts }}
  {{- if eq .serviceAccount "*" }}
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:serviceaccounts:{{ .namespace }}"}
  {{- else }}
  - {kind: ServiceAccount, name: {{ quote .serviceAccount }}, namespace: {{ quote .namespace }}}
  {{- end }}
  {{- end }}
{{- end -}}

{{/* An account for one of the chart's pods, with its Role. Takes (list $ SUFFIX RULES). */}}
{{- define "sideflake.ownAccount" -}}
{{- $root := first . -}}
{{- $suffix := index . 1 -}}
{{- $account := dict "namespace" $root.Release.Namespace "serviceAccount" (print (include "sideflake.fullname" $root) $suffix) -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "sideflake.metadata" (list $root $suffix) | nindent 2 }}
automountServiceAccountToken: false
---
{{ include "sideflake.role" (list $root (dict "suffix" $suffix "rules" (last .) "accounts" (list $account)) dict) }}
{{- end -}}
