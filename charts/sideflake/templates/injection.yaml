{{- /*
Writes any value as a CEL literal, so that the policy injects exactly what the named templates give.
CEL wants one type in a map or list, hence dyn(). Typed objects are no option: a list of them panics the API server.
*/}}
{{- define "sideflake.cel" -}}
{{- if kindIs "map" . -}}
{ {{- range $index, $key := keys . | sortAlpha }}{{ if $index }}, {{ end }}{{ toJson $key }}: dyn({{ include "sideflake.cel" (get $ $key) }}){{ end -}} }
{{- else if kindIs "slice" . -}}
[{{ range $index, $item := . }}{{ if $index }}, {{ end }}dyn({{ include "sideflake.cel" $item }}){{ end }}]
{{- else -}}
{{- toJson . -}}
{{- end -}}
{{- end -}}

{{/* CEL: the patches that add the sidecar and its volumes. Takes the context that the named templates would get. */}}
{{- define "sideflake.patches" -}}
{{- range include "sideflake.volumes" . | fromYamlArray -}}
[JSONPatch{op: "add", path: "/spec/volumes/-", value: {{ include "sideflake.cel" . }}}] +
{{ end -}}
[JSONPatch{op: "add", path: "/spec/initContainers/0", value: {{ include "sideflake.sidecar" . | fromYamlArray | first | include "sideflake.cel" }}}]
{{- end -}}

{{- if .Values.injection.enabled }}
{{- $version := ternary "v1" "v1beta1" (semverCompare ">=1.36.0-0" .Capabilities.KubeVersion.Version) }}
{{- /* The policy is cluster-wide, and may put the sidecar in a namespace other than the pool's. */}}
{{- $name := printf "%s.%s" (include "sideflake.fullname" .) .Release.Namespace }}
{{- $home := include "sideflake.poolNamespace" . }}
{{- $context := dict "Values" (set (deepCopy .Values) "poolNamespace" $home) "Chart" .Chart "Subcharts" dict }}
{{- $mount := include "sideflake.volumeMount" . | fromYamlArray | first }}
apiVersion: admissionregistration.k8s.io/{{ $version }}
kind: MutatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels:
    {{- include "sideflake.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  reinvocationPolicy: Never
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: In, values: {{ include "sideflake.namespaces" . }}}
    objectSelector:
      matchLabels:
        {{- include "sideflake.podLabels" . | nindent 8 }}
  matchConditions:
    - name: has-no-sidecar
      expression: '!object.spec.?initContainers.orValue([]).exists(c, c.name == "sideflake")'
  mutations:
    {{- range list "initContainers" "containers" }}
    - patchType: ApplyConfiguration
      applyConfiguration:
        expression: |
          Object{spec: Object.spec{ {{- . }}: object.spec.?{{ . }}.orValue([])
            .filter(c, !c.?volumeMounts.orValue([]).exists(m, m.mountPath == {{ quote $mount.mountPath }}))
            .map(c, Object.spec.{{ . }}{name: c.name, volumeMounts: [Object.spec.{{ . }}.volumeMounts{
              name: {{ quote $mount.name }}, mountPath: {{ quote $mount.mountPath }}, readOnly: true}]})}}
    {{- end }}
    {{- /* First among the init containers, so that the others can ask for IDs. */}}
    - patchType: JSONPatch
      jsonPatch:
        expression: |
          (has(object.spec.initContainers) ? [] : [JSONPatch{op: "add", path: "/spec/initContainers", value: []}]) +
          (has(object.spec.volumes) ? [] : [JSONPatch{op: "add", path: "/spec/volumes", value: []}]) +
          (request.namespace == {{ quote $home }} ?
            {{- set $context "Release" (dict "Namespace" $home) | include "sideflake.patches" | nindent 12 }} :
            {{- set $context "Release" (dict "Namespace" "") | include "sideflake.patches" | nindent 12 }})
    {{- if not (hasKey .Values.sidecar.securityContext "runAsUser") }}
    {{- /* The sidecar would inherit root from the pod, and then refuse to start. */}}
    - patchType: JSONPatch
      jsonPatch:
        expression: |
          object.spec.?securityContext.?runAsUser.orValue(1) != 0 ? [] :
          [JSONPatch{op: "add", path: "/spec/initContainers/0/securityContext/runAsUser", value: 65532}]
    {{- end }}
    {{- with .Values.image.pullSecrets }}
    - patchType: JSONPatch
      jsonPatch:
        expression: |
          (has(object.spec.imagePullSecrets) ? [] : [JSONPatch{op: "add", path: "/spec/imagePullSecrets", value: []}]) +
          {{ toJson . }}.filter(name, !object.spec.?imagePullSecrets.orValue([]).exists(s, s.name == name))
            .map(name, JSONPatch{op: "add", path: "/spec/imagePullSecrets/-", value: {"name": name}})
    {{- end }}
    {{- with include "sideflake.podAnnotations" . | fromYaml }}
    {{- /* These annotations name one port, and the app's own come first. */}}
    - patchType: ApplyConfiguration
      applyConfiguration:
        expression: |
          "prometheus.io/scrape" in object.metadata.?annotations.orValue({}) ? Object{} :
          Object{metadata: Object.metadata{annotations: {{ toJson . }}}}
    {{- end }}
---
apiVersion: admissionregistration.k8s.io/{{ $version }}
kind: MutatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "sideflake.labels" . | nindent 4 }}
spec:
  policyName: {{ $name }}
{{- end }}
