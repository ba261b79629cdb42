{{- define "sideflake.hook" -}}
helm.sh/hook: pre-install,pre-upgrade
helm.sh/hook-weight: {{ quote . }}
helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end -}}

{{- /*
Not empty if a missing pool means that it was lost. An upgrade alone does not tell: it may add this chart as a
dependency, or rename the pool. The Role does, since it is only made after the hook has succeeded.
*/}}
{{- define "sideflake.poolMustExist" -}}
{{- if eq .Values.apply.create "never" -}}
true
{{- else if and (eq .Values.apply.create "auto") .Release.IsUpgrade -}}
{{- $role := lookup "rbac.authorization.k8s.io/v1" "Role" .Release.Namespace (include "sideflake.fullname" .) -}}
{{- if eq (dig "metadata" "annotations" "sideflake/pool" "" $role) (include "sideflake.pool" .) }}true{{ end -}}
{{- end -}}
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
{{- /* Few names here: RBAC cannot confine a POST, and the record may list more than the values do. */}}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, update, create]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, update, create]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get]
    resourceNames: [sideflake-{{ include "sideflake.pool" . }}]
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
    metadata:
      labels:
        {{- include "sideflake.labels" . | nindent 8 }}
        app.kubernetes.io/component: apply
        {{- with .Values.apply.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      annotations:
        {{- with .Values.apply.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
        {{- /* Not a ConfigMap, whose name could be that of some pool's record. */}}
        sideflake/pool-file: |2
          {{- include "sideflake.poolFile" . | trimSuffix "\n" | nindent 10 }}
    spec:
      restartPolicy: Never
      serviceAccountName: {{ $name }}
      {{- with include "sideflake.imagePullSecrets" . | fromJsonArray }}
      imagePullSecrets: {{ toJson . }}
      {{- end }}
      {{- with .Values.apply.nodeSelector }}
      nodeSelector: {{ toJson . }}
      {{- end }}
      {{- with .Values.apply.tolerations }}
      tolerations: {{ toJson . }}
      {{- end }}
      containers:
        - name: apply
          {{- include "sideflake.program" . | nindent 10 }}
          args: [apply, --config, /etc/sideflake/pool/pool.yaml{{ if include "sideflake.poolMustExist" . }}, --no-create{{ end }}]
          env:
            {{- include "sideflake.storeEnv" . | nindent 12 }}
            {{- if .Values.redis.durable }}
            - {name: SIDEFLAKE_REDIS_DURABLE, value: "true"}
            {{- end }}
          resources:
            {{- toYaml .Values.apply.resources | nindent 12 }}
          volumeMounts:
            - {name: pool-file, mountPath: /etc/sideflake/pool, readOnly: true}
            {{- include "sideflake.storeMounts" . | nindent 12 }}
      volumes:
        - name: pool-file
          downwardAPI:
            items:
              - path: pool.yaml
                fieldRef: {fieldPath: "metadata.annotations['sideflake/pool-file']"}
        {{- include "sideflake.storeVolumes" . | nindent 8 }}
{{- end }}
