{{/* What the chart has to know of the pool file. `sideflake apply` checks the rest. */}}

{{/*
The text for `apply`. It is JSON because toYaml writes 1000000 as 1e+06. It always says `restores`, since a pool keeps
what a file leaves out, and the pool and the pulse pod must agree.
*/}}
{{- define "sideflake.poolFile" -}}
{{- if .Values.poolFile -}}
{{- /* Helm's YAML breaks lines at three of these, and sideflake's does not. */ -}}
{{- if regexMatch `[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\x{2028}\x{2029}\x{fffd}]` .Values.poolFile -}}
{{- fail "poolFile: save it as UTF-8, without control characters" -}}
{{- end -}}
{{- $text := .Values.poolFile | trimPrefix "\ufeff" | replace "\r\n" "\n" | replace "\r" "\n" -}}
{{- include "sideflake.withRestores" (list $text .Values.pool.restores) -}}
{{- else -}}
{{- $pool := dict "restores" "guard" -}}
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

{{/* Takes (list TEXT RESTORES). A text without the setting gains it as its first, in the style that it is written in. */}}
{{- define "sideflake.withRestores" -}}
{{- $text := first . -}}
{{- $wanted := last . -}}
{{- $given := fromYaml $text | default dict -}}
{{- if $given.Error -}}
{{- $text -}}
{{- else if hasKey $given "restores" -}}
{{- $own := toString $given.restores | trim | lower -}}
{{- if not (has $own (list "guard" "ignore")) }}{{ fail "poolFile: restores is guard or ignore" }}{{ end -}}
{{- if ne $own ($wanted | default $own) }}{{ fail (printf "pool.restores is %s, but poolFile says %s" $wanted $own) }}{{ end -}}
{{- $text -}}
{{- else -}}
{{- $head := regexFind `^(?:(?:[ \t]*(?:#.*)?|%.*|---(?:[ \t]+#.*)?[ \t]*)\n)*` (print $text "\n") -}}
{{- $body := trimPrefix $head (print $text "\n") | trimSuffix "\n" -}}
{{- $brace := regexFind `^(?:---)?[ \t]*\{` $body -}}
{{- $setting := printf `"restores": %q` ($wanted | default "guard") -}}
{{- if $brace -}}
{{- $text = print $head $brace $setting ", " (trimPrefix $brace $body) -}}
{{- else -}}
{{- $text = print $head (regexFind "^ *" $body) $setting "\n" $body -}}
{{- end -}}
{{- $changed := fromYaml $text -}}
{{- if not (and $changed.restores (deepEqual $given (omit $changed "restores"))) -}}
{{- fail "poolFile: add `restores: guard`, or `restores: ignore`" -}}
{{- end -}}
{{- $text -}}
{{- end -}}
{{- end -}}

{{/*
JSON: the pool file's `machine_ids` as text, `restores`, and its `generators` with the kind of each, as sideflake reads them.
Helm would read the name `on` as true, and `010` or `+010` as 8. So in its copy such names end in a tilde, and no
zero follows a plus.
*/}}
{{- define "sideflake.poolSettings" -}}
{{- $ambiguous := `y|n|yes|no|on|off|true|false|null|[0-9][-a-z0-9]*` -}}
{{- $text := include "sideflake.poolFile" . -}}
{{- $text = regexReplaceAll (printf `([\s{,"'])(%s)(["']?\s*:)` $ambiguous) $text "${1}${2}~${3}" -}}
{{- $text = regexReplaceAll `\+0+([0-9])` $text "+${1}" -}}
{{- $pool := fromYaml $text -}}
{{- with $pool.Error }}{{ fail (printf "poolFile is not a YAML mapping: %s" .) }}{{ end -}}
{{- /* In Helm a merge overrides the settings before it, and in sideflake it does not. */ -}}
{{- if hasKey (replace "<<" "merge~" $text | fromYaml) "merge~" }}{{ fail "poolFile: use << only within generators" }}{{ end -}}

{{- $ranges := list -}}
{{- $given := ternary "0-255" $pool.machine_ids (kindIs "invalid" $pool.machine_ids) -}}
{{- range ternary $given (list $given) (kindIs "slice" $given) -}}
{{- $ranges = append $ranges (ternary . (toJson .) (kindIs "string" .)) -}}
{{- end -}}

{{- $kinds := dict -}}
{{- $defaults := dict "snowflake" (dict "kind" "snowflake") "code" (dict "kind" "code") -}}
{{- if and $pool.generators (not (kindIs "map" $pool.generators)) }}{{ fail "generators: expected names with settings" }}{{ end -}}
{{- range $name, $generator := $pool.generators | default $defaults -}}
{{- if or (regexMatch (printf "^(%s)$" $ambiguous) $name) (not (regexMatch `^[a-z0-9]([-a-z0-9]*[a-z0-9])?~?$` $name)) -}}
{{- fail (printf "generators: Helm reads a name as %q; write it out in lower-case letters, digits and inner hyphens" $name) -}}
{{- end -}}
{{- $name = trimSuffix "~" $name -}}
{{- if not (kindIs "map" $generator) }}{{ fail (printf "generators.%s: expected settings such as {kind: snowflake}" $name) }}{{ end -}}
{{- $_ := set $kinds $name (include "sideflake.kind" $generator) -}}
{{- end -}}
{{- dict "machine_ids" (join "," $ranges) "restores" (toString $pool.restores | trim | lower) "generators" $kinds | toJson -}}
{{- end -}}

{{/* Takes a generator's settings. A MULSID that needs no machine ID has its mode after the kind. */}}
{{- define "sideflake.kind" -}}
{{- print (toString .kind | trim) "/" (.mode | default "leased" | toString | trim) | lower | trimSuffix "/leased" -}}
{{- end -}}

{{/* Not empty if this release runs a pulse pod. */}}
{{- define "sideflake.hasPulsePod" -}}
{{- if and (include "sideflake.poolIsHere" .) (eq (include "sideflake.poolSettings" . | fromJson).restores "guard") }}true{{ end -}}
{{- end -}}

{{/* The generator that the demo and the test ask. A hash generator would need content. */}}
{{- define "sideflake.sampleGenerator" -}}
{{- $names := list -}}
{{- range $name, $kind := (include "sideflake.poolSettings" . | fromJson).generators -}}
{{- if ne $kind "hash" }}{{ $names = append $names $name }}{{ end -}}
{{- end -}}
{{- if has "snowflake" $names }}snowflake{{ else if $names }}{{ first $names }}{{ end -}}
{{- end -}}

{{/*
A pool never shrinks, so the rest also name what the cluster already has: the values may have been reverted,
or another release may have added to the pool. `lookup` finds nothing under `helm template`.
*/}}

{{/* JSON: for each generator, which of `lease`, `counter` and `key` it needs. */}}
{{- define "sideflake.needs" -}}
{{- $byKind := dict "code" (list "counter" "key") -}}
{{- range list "snowflake" "mulsid" "objectid" }}{{ $_ := set $byKind . (list "lease") }}{{ end -}}
{{- range list "counter" "dated" "random" "hash" }}{{ $_ := set $byKind . (list "counter") }}{{ end -}}
{{- $needs := dict -}}
{{- range $name, $kind := (include "sideflake.poolSettings" . | fromJson).generators -}}
{{- $_ := set $needs $name (get $byKind $kind | default list) -}}
{{- end -}}
{{- $record := lookup "v1" "ConfigMap" .Release.Namespace (printf "sideflake-%s" (include "sideflake.pool" .)) -}}
{{- range $name, $stored := (dig "data" "pool" "{}" $record | fromJson).generators -}}
{{- $kind := include "sideflake.kind" $stored -}}
{{- $_ := set $needs $name (concat (get $needs $name | default list) (get $byKind $kind | default list) | default list) -}}
{{- end -}}
{{- toJson $needs -}}
{{- end -}}

{{/* JSON: the names of the Leases of the pool's machine IDs. */}}
{{- define "sideflake.leaseNames" -}}
{{- $prefix := printf "sideflake-%s-" (include "sideflake.pool" .) -}}
{{- $ranges := (include "sideflake.poolSettings" . | fromJson).machine_ids | replace "–" "-" -}}
{{- $ids := dict -}}
{{- range regexReplaceAll `[\s\pZ+]` $ranges "" | splitList "," | compact -}}
{{- if not (regexMatch "^[0-9]{1,10}(-[0-9]{1,10})?$" .) -}}
{{- fail (printf "machine_ids: %q is not a range; write it as 0-255, or several as 0-15,32-47" .) -}}
{{- end -}}
{{- $ends := splitList "-" . -}}
{{- $first := atoi (first $ends) -}}
{{- $count := sub (atoi (last $ends)) $first | add1 -}}
{{- if lt $count 1 }}{{ fail (printf "machine_ids: %s runs backwards" .) }}{{ end -}}
{{- range until (int (min $count 4097)) -}}
{{- $_ := set $ids (printf "%010d" (add $first .)) (printf "%s%d" $prefix (add $first .)) -}}
{{- end -}}
{{- if gt (len $ids) 4096 }}{{ fail "machine_ids: a pool has room for 4096" }}{{ end -}}
{{- end -}}
{{- if not $ids }}{{ fail "machine_ids: give a range, such as 0-255" }}{{ end -}}
{{- range (lookup "coordination.k8s.io/v1" "Lease" .Release.Namespace "").items -}}
{{- if regexMatch (printf "^%s[0-9]+$" $prefix) .metadata.name -}}
{{- $_ := set $ids (trimPrefix $prefix .metadata.name | atoi | printf "%010d") .metadata.name -}}
{{- end -}}
{{- end -}}
[{{ range $index, $key := keys $ids | sortAlpha }}{{ if $index }},{{ end }}{{ get $ids $key | quote }}{{ end }}]
{{- end -}}

{{/* JSON: the name of each generator's counter. A kind that counts nothing leaves its name unused. */}}
{{- define "sideflake.counterNames" -}}
{{- $prefix := printf "sideflake-%s." (include "sideflake.pool" .) -}}
{{- $names := list -}}
{{- range keys (include "sideflake.poolSettings" . | fromJson).generators -}}
{{- $names = append $names (print $prefix .) -}}
{{- end -}}
{{- range (lookup "v1" "ConfigMap" .Release.Namespace "").items -}}
{{- if hasPrefix $prefix .metadata.name }}{{ $names = append $names .metadata.name }}{{ end -}}
{{- end -}}
{{- $names | uniq | sortAlpha | toJson -}}
{{- end -}}
