{{/* What the chart has to know of the pool file. `sideflake apply` checks the rest. */}}

{{/* The text for `apply`. It is JSON because toYaml writes 1000000 as 1e+06. */}}
{{- define "sideflake.poolFile" -}}
{{- if .Values.poolFile -}}
{{- .Values.poolFile -}}
{{- else -}}
{{- $pool := dict -}}
{{- range $key, $value := omit .Values.pool "generators" -}}
{{- if not (kindIs "invalid" $value) }}{{ $_ := set $pool $key $value }}{{ end -}}
{{- end -}}
{{- $generators := dict -}}
{{- range $name, $generator := .Values.pool.generators -}}
{{- if $generator -}}
{{- range $field, $value := $generator -}}
{{- if and (kindIs "float64" $value) (gt (float64 $value) 9007199254740991.0) -}}
{{- fail (printf "pool.generators.%s.%s: Helm rounds numbers above 2^53, so put this one in quotes" $name $field) -}}
{{- end -}}
{{- end -}}
{{- $_ := set $generators $name $generator -}}
{{- end -}}
{{- end -}}
{{- if not $generators }}{{ fail "pool.generators: name at least one generator" }}{{ end -}}
{{- set $pool "generators" $generators | toPrettyJson -}}
{{- end -}}
{{- end -}}

{{/* JSON: the pool file, with the defaults that decide which objects exist. */}}
{{- define "sideflake.poolSettings" -}}
{{- $pool := include "sideflake.poolFile" . | fromYaml -}}
{{- with $pool.Error }}{{ fail (printf "poolFile is not a YAML mapping: %s" .) }}{{ end -}}
{{- if kindIs "invalid" $pool.machine_ids }}{{ $_ := set $pool "machine_ids" "0-255" }}{{ end -}}
{{- if not $pool.generators -}}
{{- $_ := set $pool "generators" (dict "snowflake" (dict "kind" "snowflake") "code" (dict "kind" "code")) -}}
{{- end -}}
{{- toJson $pool -}}
{{- end -}}

{{/* The generator that the demo and the test ask. A hash generator would need content. */}}
{{- define "sideflake.sampleGenerator" -}}
{{- $names := list -}}
{{- range $name, $generator := (include "sideflake.poolSettings" . | fromJson).generators -}}
{{- if ne (toString $generator.kind) "hash" }}{{ $names = append $names $name }}{{ end -}}
{{- end -}}
{{- if has "snowflake" $names }}snowflake{{ else if $names }}{{ first $names }}{{ end -}}
{{- end -}}

{{/*
A pool never shrinks, so the next two also name what the cluster already has: the values may have been reverted,
or another release may have added to the pool. `lookup` finds nothing under `helm template`.
*/}}

{{/* JSON: the names of the Leases of the pool's machine IDs. */}}
{{- define "sideflake.leaseNames" -}}
{{- $prefix := printf "sideflake-%s-" (include "sideflake.pool" .) -}}
{{- $ranges := (include "sideflake.poolSettings" . | fromJson).machine_ids | toJson | nospace -}}
{{- $ids := dict -}}
{{- range regexFindAll "[0-9]+(-[0-9]+)?" $ranges -1 -}}
{{- $ends := splitList "-" . -}}
{{- $first := atoi (first $ends) -}}
{{- $count := sub (atoi (last $ends)) $first | add1 -}}
{{- if lt $count 1 }}{{ fail (printf "machine_ids: %s runs backwards" .) }}{{ end -}}
{{- if gt (add $count (len $ids)) 4096 -}}
{{- fail "machine_ids: a pool has room for 4096" -}}
{{- end -}}
{{- range until (int $count) -}}
{{- $_ := set $ids (printf "%010d" (add $first .)) (printf "%s%d" $prefix (add $first .)) -}}
{{- end -}}
{{- end -}}
{{- if not $ids }}{{ fail "machine_ids: give a range, such as 0-255" }}{{ end -}}
{{- range (lookup "coordination.k8s.io/v1" "Lease" .Release.Namespace "").items -}}
{{- if regexMatch (printf "^%s[0-9]+$" $prefix) .metadata.name -}}
{{- $_ := set $ids (trimPrefix $prefix .metadata.name | atoi | printf "%010d") .metadata.name -}}
{{- end -}}
{{- end -}}
[{{ range $index, $key := keys $ids | sortAlpha }}{{ if $index }},{{ end }}{{ get $ids $key | quote }}{{ end }}]
{{- end -}}

{{/* JSON: the names of the pool's counters. For a generator in Redis, that ConfigMap holds its high-water mark. */}}
{{- define "sideflake.counterNames" -}}
{{- $prefix := printf "sideflake-%s." (include "sideflake.pool" .) -}}
{{- $names := list -}}
{{- range $name, $generator := (include "sideflake.poolSettings" . | fromJson).generators -}}
{{- if has $generator.kind (list "code" "counter" "dated" "random" "hash") -}}
{{- $names = append $names (print $prefix $name) -}}
{{- end -}}
{{- end -}}
{{- range (lookup "v1" "ConfigMap" .Release.Namespace "").items -}}
{{- if hasPrefix $prefix .metadata.name }}{{ $names = append $names .metadata.name }}{{ end -}}
{{- end -}}
{{- $names | uniq | sortAlpha | toJson -}}
{{- end -}}
