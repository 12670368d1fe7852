{{- define "portwarden.rights.everywhere" }}
- {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
- {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
{{- if or .products .parts.webhook .parts.agent (index .parts "node-network") }}
- {apiGroups: [apps], resources: [daemonsets, deployments, statefulsets], verbs: [list, watch]}
- {apiGroups: [""], resources: [nodes, pods, services], verbs: [list, watch]}
{{- end }}
{{- if .parts.rollouts }}
- {apiGroups: [""], resources: [nodes], verbs: [get]}
{{- end }}
{{- if .parts.webhook }}
- {apiGroups: [""], resources: [namespaces], verbs: [list, watch]}
{{- if not .certManager }}
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
  resourceNames: [portwarden]
  verbs: [get, list, watch, patch]
{{- end }}
{{- end }}
{{- if .parts.agent }}
- {apiGroups: [portwarden.dev], resources: [nodereports], verbs: [list, watch, delete]}
- {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
{{- end }}
{{- if index .parts "pod-sockets" }}
- {apiGroups: [portwarden.dev], resources: [nodesockets], verbs: [list, watch]}
{{- end }}
{{- if index .parts "node-network" }}
- {apiGroups: [portwarden.dev], resources: [nodenetworks], verbs: [get, list, watch, create, patch, delete]}
- {apiGroups: [plumber.k8s.pf9.io], resources: [hostnetworktemplates], verbs: [list, watch]}
{{- end }}
{{- range .products }}{{ range .everywhere }}
- {{ toJson . }}
{{- end }}{{ end }}
{{- end }}

{{- define "portwarden.rights.watched" }}
{{- $own := "[get, list, watch, create, patch, delete]" }}
- {apiGroups: [""], resources: [events], verbs: [create]}
{{- if .products }}
- {apiGroups: [""], resources: [configmaps], verbs: [get, list, watch]}
- {apiGroups: [apps], resources: [daemonsets, deployments, statefulsets], verbs: {{ $own }}}
- {apiGroups: [""], resources: [secrets, serviceaccounts, services], verbs: {{ $own }}}
- {apiGroups: [rbac.authorization.k8s.io], resources: [rolebindings, roles], verbs: {{ $own }}}
- {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: {{ $own }}}
- {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [list, patch]}
- {apiGroups: [""], resources: [limitranges], verbs: [list]}
- {apiGroups: [""], resources: [events], verbs: [list, watch]}
- {apiGroups: [""], resources: [pods], verbs: [get, patch, delete]}
{{- end }}
{{- if .parts.rollouts }}
- {apiGroups: [apps], resources: [statefulsets], verbs: [list, watch, patch]}
- {apiGroups: [apps], resources: [statefulsets/status], verbs: [patch]}
- {apiGroups: [""], resources: [pods], verbs: [get, list, watch, delete]}
- {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
- {apiGroups: [""], resources: [pods/proxy], verbs: [get]}
{{- end }}
{{- if .parts.webhook }}
- {apiGroups: [""], resources: [configmaps], verbs: [list, watch]}
{{- end }}
{{- if index .parts "pod-sockets" }}
- {apiGroups: [apps], resources: [controllerrevisions, replicasets], verbs: [get]}
- {apiGroups: [portwarden.dev], resources: [socketreports], verbs: {{ $own }}}
{{- end }}
{{- if index .parts "node-network" }}
- {apiGroups: [plumber.k8s.pf9.io], resources: [hostnetworktemplates, hostnetworktemplates/status], verbs: [patch]}
{{- end }}
{{- range .products }}{{ range .watched }}
- {{ toJson . }}
{{- end }}{{ end }}
{{- end }}

{{- define "portwarden.rights.atHome" }}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [portwarden], verbs: [get, update]}
{{- if or .products .parts.webhook .parts.agent (index .parts "node-network") }}
- {apiGroups: [""], resources: [configmaps], resourceNames: [portwarden], verbs: [list, watch]}
- {apiGroups: [""], resources: [events], verbs: [create]}
{{- end }}
{{- if .parts.webhook }}
- {apiGroups: [""], resources: [secrets], resourceNames: [portwarden-tls], verbs: [list, watch]}
{{- if not .certManager }}
- {apiGroups: [""], resources: [secrets], verbs: [create]}
- {apiGroups: [""], resources: [secrets], resourceNames: [portwarden-tls], verbs: [get, update]}
{{- end }}
{{- end }}
{{- end }}

{{- /* Takes the name of the agents' namespace. */}}
{{- define "portwarden.rights.forAFleet" }}
- {apiGroups: [""], resources: [configmaps], resourceNames: [{{ . }}], verbs: [list, watch]}
- {apiGroups: [apps], resources: [daemonsets], verbs: [create]}
- {apiGroups: [apps], resources: [daemonsets], resourceNames: [{{ . }}], verbs: [get, patch]}
- {apiGroups: [""], resources: [events], verbs: [create]}
{{- end }}

{{- define "portwarden.rights.withTheNetworkAgents" }}
{{- include "portwarden.rights.forAFleet" "portwarden-network" }}
- {apiGroups: [plumber.k8s.pf9.io], resources: [hostnetworks], verbs: [list, watch, create]}
- {apiGroups: [plumber.k8s.pf9.io], resources: [hostnetworks/status], verbs: [patch]}
- {apiGroups: [monitoring.coreos.com], resources: [podmonitors], resourceNames: [portwarden-network], verbs: [get, create, patch, delete]}
{{- end }}

{{- define "portwarden.rights.withTheAgents" }}
{{- include "portwarden.rights.forAFleet" "portwarden-agent" }}
{{- if index .Values.parts "pod-sockets" }}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [portwarden-sockets], verbs: [create, patch]}
{{- end }}
{{- end }}

{{- $chosen := merge (dict "products" (include "portwarden.products" . | fromJsonArray)) .Values }}
{{- $home := .Release.Namespace }}
{{- $watched := include "portwarden.rights.watched" $chosen }}
{{- $everywhere := print (include "portwarden.rights.everywhere" $chosen) (ternary $watched "" (empty .Values.watchNamespaces)) }}
{{- $grants := list (dict "name" "portwarden" "namespace" "" "rules" $everywhere) }}
{{- $grants = append $grants (dict "name" "portwarden" "namespace" $home "rules" (include "portwarden.rights.atHome" $chosen)) }}
{{- range .Values.watchNamespaces }}
{{- $grants = append $grants (dict "name" "portwarden-watched" "namespace" . "rules" $watched) }}
{{- end }}
{{- if .Values.parts.agent }}
{{- $grants = append $grants (dict "name" "portwarden" "namespace" "portwarden-agent" "rules" (include "portwarden.rights.withTheAgents" .)) }}
{{- end }}
{{- if index .Values.parts "node-network" }}
{{- $grants = append $grants (dict "name" "portwarden" "namespace" "portwarden-network" "rules" (include "portwarden.rights.withTheNetworkAgents" .)) }}
{{- end }}
apiVersion: v1
kind: ServiceAccount
{{ include "portwarden.metadata" (list "portwarden" $home) }}
{{- range $grants }}
{{- $kind := ternary "ClusterRole" "Role" (empty .namespace) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
{{ include "portwarden.metadata" (list .name .namespace) }}
rules: {{- .rules }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
{{ include "portwarden.metadata" (list .name .namespace) }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ .name }}}
subjects: [{kind: ServiceAccount, name: portwarden, namespace: {{ quote $home }}}]
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "portwarden.metadata" (list "portwarden-metrics-reader" "") }}
rules: [{nonResourceURLs: [/metrics], verbs: [get]}]
{{- if .Values.parts.workloads }}
{{- range $role, $verbs := dict "view" "get, list, watch" "edit" "create, update, patch, delete, deletecollection" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: portwarden-{{ $role }}
  labels:
    app.kubernetes.io/name: portwarden
    app.kubernetes.io/component: operator
    rbac.authorization.k8s.io/aggregate-to-{{ $role }}: "true"
rules: [{apiGroups: [portwarden.dev], resources: [workloads, workloads/scale], verbs: [{{ $verbs }}]}]
{{- end }}
{{- end }}
