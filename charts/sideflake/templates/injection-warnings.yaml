{{- /*
Warns of a label that no release answers. A policy cannot see other releases, but it can ask the authorizer. So each
release announces its pool to its namespaces, as the right to get a URL that does not exist.
*/}}
{{- if .Values.injection.enabled }}
{{- $name := include "sideflake.clusterName" . }}
{{- $metadata := include "sideflake.clusterMetadata" . }}
{{- $pool := include "sideflake.pool" . }}
{{- $release := printf "release %s in namespace %s" .Release.Name .Release.Namespace }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- $metadata | nindent 2 }}
rules:
  - {nonResourceURLs: [/sideflake/injected-pools/{{ $pool }}], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
  {{- range include "sideflake.namespaces" . | fromJsonArray }}
  - {kind: ServiceAccount, name: sideflake-injection, namespace: {{ quote . }}}
  {{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- $metadata | nindent 2 }}
spec:
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
      - {apiGroups: [apps], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [deployments, statefulsets, daemonsets]}
      - {apiGroups: [batch], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [jobs, cronjobs]}
  variables:
    - name: pod
      expression: |
        request.kind.kind == "Pod" ? dyn(object) :
        request.kind.kind == "CronJob" ? dyn(object).spec.jobTemplate.spec.template : dyn(object).spec.template
    - name: pool
      expression: variables.pod.metadata.labels["sideflake/pool"]
    - name: lacksSidecar
      expression: |
        "sideflake/pool" in variables.pod.?metadata.?labels.orValue({}) &&
        !(variables.pod.spec.?initContainers.orValue([]) + variables.pod.spec.containers).exists(c, c.name == "sideflake")
    - name: isUnanswered
      expression: |
        variables.lacksSidecar && !authorizer.serviceAccount(request.namespace, "sideflake-injection")
          .path("/sideflake/injected-pools/" + variables.pool).check("get").allowed()
  validations:
    - expression: '!variables.lacksSidecar || !variables.pod.spec.{{ include "sideflake.hasVolumeInTheWay" . }}'
      message: "sideflake adds no sidecar here: rename the pod's own volumes that start with sideflake-."
    - expression: variables.pod.?metadata.?annotations[?"sideflake/port"].orValue("1").matches("^[1-9][0-9]{0,4}$")
      message: The annotation sideflake/port has no effect. Write a port's number, such as "9464".
    - expression: '!variables.isUnanswered || variables.pool != {{ quote $pool }}'
      messageExpression: |
        "sideflake adds no sidecar here: pool {{ $pool }} does not cover namespace " + request.namespace +
        ". Add the namespace to `clients` of {{ $release }}."
    - expression: '!variables.isUnanswered || variables.pool == {{ quote $pool }}'
      messageExpression: |
        "sideflake adds no sidecar here: the label sideflake/pool=" + string(variables.pool) +
        " names no pool that covers namespace " + request.namespace + ". The pool of {{ $release }} is {{ $pool }}."
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- $metadata | nindent 2 }}
spec:
  policyName: {{ $name }}
  validationActions: [Warn]
{{- end }}
