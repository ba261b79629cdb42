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

{{/* CEL: the patches that add the sidecar and its volumes. Takes `home` or `away` of the definition. */}}
{{- define "sideflake.patches" -}}
{{- range .volumes -}}
(object.spec.?volumes.orValue([]).exists(v, v.name == {{ quote .name }}) ? [] :
  [JSONPatch{op: "add", path: "/spec/volumes/-", value: {{ include "sideflake.cel" . }}}]) +
{{ end -}}
[JSONPatch{op: "add", path: "/spec/initContainers/0", value: {{ first .initContainers | include "sideflake.cel" }}}]
{{- end -}}

{{/* CEL, to follow a pod's `spec.`: it has a volume that the sidecar would take for its own. It may bring the socket's. */}}
{{- define "sideflake.hasVolumeInTheWay" -}}
?volumes.orValue([]).exists(v, v.name in ["sideflake-key", "sideflake-token", "sideflake-redis-ca"] || v.name == "sideflake-socket" && !has(v.emptyDir))
{{- end -}}

{{- if .Values.injection.enabled }}
{{- $version := ternary "v1" "v1beta1" (semverCompare ">=1.36.0-0" .Capabilities.KubeVersion.Version) }}
{{- $definition := include "sideflake.definition" . | fromYaml }}
{{- $systemLabels := `["kubernetes.io/os", "beta.kubernetes.io/os"]` }}
{{- $buildLabel := `"node.kubernetes.io/windows-build"` }}
{{- $lists := dict }}
{{- range $definition.accounts }}{{ $_ := set $lists (print .namespace "/" .serviceAccount) (join "," .generators) }}{{ end }}
{{- $mount := first $definition.volumeMounts }}
apiVersion: admissionregistration.k8s.io/{{ $version }}
kind: MutatingAdmissionPolicy
metadata:
  {{- include "sideflake.clusterMetadata" . | nindent 2 }}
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
      expression: '!(object.spec.?initContainers.orValue([]) + object.spec.containers).exists(c, c.name == "sideflake")'
    - name: is-no-mirror
      expression: '!("kubernetes.io/config.mirror" in object.metadata.?annotations.orValue({}))'
    - name: has-no-volume-in-the-way
      expression: '!object.spec.{{ include "sideflake.hasVolumeInTheWay" . }}'
    {{- /* The node selector of a RuntimeClass is in the pod by now. */}}
    - name: may-run-on-linux
      expression: |
        object.spec.?os.?name.orValue("linux") == "linux" &&
        {{ $systemLabels }}.all(key, object.spec.?nodeSelector[?key].orValue("linux") == "linux") &&
        !object.spec.?nodeSelector[?{{ $buildLabel }}].hasValue() &&
        !object.spec.?securityContext.?windowsOptions.?hostProcess.orValue(false) &&
        !object.spec.containers.exists(c, c.?securityContext.?windowsOptions.?hostProcess.orValue(false)) &&
        object.spec.?affinity.?nodeAffinity.?requiredDuringSchedulingIgnoredDuringExecution.?nodeSelectorTerms
          .optMap(terms, terms.exists(term, term.?matchExpressions.orValue([]).all(rule,
            rule.key == {{ $buildLabel }} ? rule.operator in ["NotIn", "DoesNotExist"] :
            !(rule.key in {{ $systemLabels }}) ||
            rule.operator != ("linux" in rule.?values.orValue([]) ? "NotIn" : "In")))).orValue(true)
  variables:
    - name: port
      expression: object.metadata.?annotations[?"sideflake/port"].orValue("")
    - name: hasPort
      expression: variables.port.matches("^[1-9][0-9]{0,4}$")
    - name: lists
      expression: |
        {{ toJson $lists }}
    - name: generators
      expression: |
        variables.lists[?request.namespace + "/" + object.spec.?serviceAccountName.orValue("default")]
          .or(variables.lists[?request.namespace + "/*"]).orValue("")
  {{- /* Only JSON patches: an ApplyConfiguration rejects a pod that repeats a variable or a port. */}}
  mutations:
    {{- range $list := list "initContainers" "containers" }}
    - patchType: JSONPatch
      jsonPatch:
        expression: |
          object.spec.?{{ $list }}.orValue([]).transformList(i, c,
            !c.?volumeMounts.orValue([]).exists(m, m.mountPath == {{ quote $mount.mountPath }}),
            has(c.volumeMounts) ?
              JSONPatch{op: "add", path: "/spec/{{ $list }}/" + string(i) + "/volumeMounts/-", value: {{ include "sideflake.cel" $mount }}} :
              JSONPatch{op: "add", path: "/spec/{{ $list }}/" + string(i) + "/volumeMounts", value: {{ include "sideflake.cel" (list $mount) }}})
    {{- end }}
    {{- /* First among the init containers, so that the others can ask for IDs. */}}
    - patchType: JSONPatch
      jsonPatch:
        expression: |
          (has(object.spec.initContainers) ? [] : [JSONPatch{op: "add", path: "/spec/initContainers", value: []}]) +
          (has(object.spec.volumes) ? [] : [JSONPatch{op: "add", path: "/spec/volumes", value: []}]) +
          (request.namespace == {{ quote $definition.poolNamespace }} ?
            {{- include "sideflake.patches" $definition.home | nindent 12 }} :
            {{- include "sideflake.patches" $definition.away | nindent 12 }})
    {{- /* The sidecar's own requests and limits could exceed those of the whole pod, so it shares them. */}}
    - patchType: JSONPatch
      jsonPatch:
        expression: |
          object.spec.?resources.?requests.hasValue() || object.spec.?resources.?limits.hasValue() ?
          [JSONPatch{op: "add", path: "/spec/initContainers/0/resources", value: {}}] : []
    {{- /* Pods on the host's network need a port each. */}}
    - patchType: JSONPatch
      jsonPatch:
        expression: |
          !variables.hasPort ? [] :
          [JSONPatch{op: "add", path: "/spec/initContainers/0/ports",
            value: [{"name": dyn("sideflake"), "containerPort": dyn(int(variables.port))}]}] +
          object.spec.initContainers[0].env.transformList(i, e, e.name == "SIDEFLAKE_METRICS_ADDR",
            JSONPatch{op: "add", path: "/spec/initContainers/0/env/" + string(i) + "/value", value: ":" + variables.port})
    {{- /* An account with a list of generators has no right to keep the others ready. */}}
    - patchType: JSONPatch
      jsonPatch:
        expression: |
          variables.generators == "" || object.metadata.?annotations[?"sideflake/generators"].orValue("") != "" ? [] :
          (has(object.metadata.annotations) ? [] : [JSONPatch{op: "add", path: "/metadata/annotations", value: {}}]) +
          [JSONPatch{op: "add", path: "/metadata/annotations/sideflake~1generators", value: variables.generators}]
    {{- with $definition.userInPlaceOfRoot }}
    - patchType: JSONPatch
      jsonPatch:
        expression: |
          object.spec.?securityContext.?runAsUser.orValue(1) != 0 ? [] :
          [JSONPatch{op: "add", path: "/spec/initContainers/0/securityContext/runAsUser", value: {{ int . }}}]
    {{- end }}
    {{- with .Values.image.pullSecrets }}
    - patchType: JSONPatch
      jsonPatch:
        expression: |
          (has(object.spec.imagePullSecrets) ? [] : [JSONPatch{op: "add", path: "/spec/imagePullSecrets", value: []}]) +
          {{ toJson . }}.filter(name, !object.spec.?imagePullSecrets.orValue([]).exists(s, s.?name.orValue("") == name))
            .map(name, JSONPatch{op: "add", path: "/spec/imagePullSecrets/-", value: {"name": name}})
    {{- end }}
    {{- with $definition.annotations }}
    {{- /* These annotations name one port, and the app's own come first. */}}
    - patchType: JSONPatch
      jsonPatch:
        expression: |
          {{ keys . | sortAlpha | toJson }}.exists(key, key in object.metadata.?annotations.orValue({})) ? [] :
          (has(object.metadata.annotations) ? [] : [JSONPatch{op: "add", path: "/metadata/annotations", value: {}}]) +
          {{ toJson . }}.transformList(key, text,
            JSONPatch{op: "add", path: "/metadata/annotations/" + jsonpatch.escapeKey(key),
              value: key == "prometheus.io/port" && variables.hasPort ? variables.port : text})
    {{- end }}
---
apiVersion: admissionregistration.k8s.io/{{ $version }}
kind: MutatingAdmissionPolicyBinding
metadata:
  {{- include "sideflake.clusterMetadata" . | nindent 2 }}
spec:
  policyName: {{ include "sideflake.clusterName" . }}
{{- end }}
