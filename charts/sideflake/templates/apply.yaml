{{- define "sideflake.hook" -}}
helm.sh/hook: pre-install,pre-upgrade
helm.sh/hook-weight: {{ quote . }}
helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end -}}

{{- /* JSON: the hook's arguments. `--reuse-values` brings along 0.1.0's `auto`, which counts as empty. */}}
{{- define "sideflake.applyArgs" -}}
{{- $args := list "apply" "--config" "/etc/sideflake/pool/pool.yaml" -}}
{{- $create := .Values.apply.create | default "" -}}
{{- if eq $create "never" -}}
{{- $args = append $args "--no-create" -}}
{{- /* Some YAML tools write an unquoted date out again with a time. */ -}}
{{- else if regexMatch `^(always|\d{4}-\d\d-\d\d(T00:00:00(\.0+)?Z)?)$` $create -}}
{{- $args = concat $args (list "--create" (trunc 10 $create)) -}}
{{- else if not (has $create (list "" "auto")) -}}
{{- fail (printf "apply.create: in place of %q, write the day of the first install (today is %s), or always, or never" $create (dateInZone "2006-01-02" now "UTC")) -}}
{{- end -}}
{{- toJson $args -}}
{{- end -}}

{{- if and .Values.apply.enabled (include "sideflake.poolIsHere" .) }}
{{- $name := printf "%s-apply" (include "sideflake.fullname" .) }}
{{- $metadata := include "sideflake.metadata" (list . "-apply") }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- $metadata | nindent 2 }}
  annotations:
    {{- include "sideflake.hook" -12 | nindent 4 }}
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- $metadata | nindent 2 }}
  annotations:
    {{- include "sideflake.hook" -12 | nindent 4 }}
rules:
  {{- include "sideflake.commandRules" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- $metadata | nindent 2 }}
  annotations:
    {{- include "sideflake.hook" -11 | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- $metadata | nindent 2 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-weight: "-10"
    {{- /* The log holds the warnings. Helm prints it, and the Job stays for tools that do not. */}}
    helm.sh/hook-delete-policy: before-hook-creation
    helm.sh/hook-output-log-policy: hook-succeeded,hook-failed
spec:
  activeDeadlineSeconds: {{ int .Values.apply.activeDeadlineSeconds }}
  backoffLimit: 3
  # A wrong or unsafe pool file does not get better on a retry.
  podFailurePolicy:
    rules:
      - action: FailJob
        onExitCodes: {containerName: apply, operator: In, values: [2, 4]}
  template:
    {{- include "sideflake.commandPod" (list . "apply" (include "sideflake.applyArgs" .)) | nindent 4 }}
      restartPolicy: Never
{{- end }}
