{{- define "portwarden.labels" -}}
{app.kubernetes.io/name: portwarden, app.kubernetes.io/component: operator}
{{- end }}

{{- /* Takes a list: the object's name and its namespace, which is empty for a cluster-scoped one. */}}
{{- define "portwarden.metadata" -}}
metadata:
  name: {{ first . }}
  {{- with last . }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{ include "portwarden.labels" . }}
{{- end }}

{{- define "portwarden.image" -}}
{{ with .Values.registry }}{{ trimSuffix "/" . }}/{{ end }}
{{- .Values.image | default (print "portwarden:" .Chart.AppVersion) }}
{{- with .Values.digest }}@{{ . }}{{ end }}
{{- end }}

{{- /* The chosen products, from the table that `cargo xtask docs` generates. */}}
{{- define "portwarden.products" -}}
{{- $chosen := list }}
{{- range .Files.Get "products.json" | fromJsonArray }}
{{- if get $.Values.parts .name }}{{ $chosen = append $chosen . }}{{ end }}
{{- end }}
{{- toJson $chosen }}
{{- end }}

{{- define "portwarden.parts" -}}
{{- $all := list "rollouts" "workloads" "webhook" }}
{{- range .Files.Get "products.json" | fromJsonArray }}{{ $all = append $all .name }}{{ end }}
{{- $parts := list }}
{{- range concat $all (list "agent" "pod-sockets" "node-network") | uniq }}
{{- if get $.Values.parts . }}{{ $parts = append $parts . }}{{ end }}
{{- end }}
{{- join "," $parts | required "parts leaves no part to install" }}
{{- end }}
