{{- define "portwarden-agent.rights" }}
- {apiGroups: [""], resources: [nodes], verbs: [get]}
- {apiGroups: [portwarden.dev], resources: [nodereports], verbs: [create, patch, delete]}
{{- if index .Values.parts "pod-sockets" }}
- {apiGroups: [portwarden.dev], resources: [nodesockets], verbs: [get, create, patch]}
{{- end }}
- {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
- {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
{{- end }}

{{- define "portwarden-network.rights" }}
- {apiGroups: [portwarden.dev], resources: [nodenetworks], verbs: [list, watch]}
- {apiGroups: [portwarden.dev], resources: [nodenetworks/status], verbs: [patch]}
{{- end }}

{{- $chosen := list }}
{{- if .Values.parts.agent }}
{{- $chosen = append $chosen (dict "name" "portwarden-agent" "reports" "[nodereports, nodesockets]" "settings" .Values.agentSettings) }}
{{- end }}
{{- if index .Values.parts "node-network" }}
{{- $chosen = append $chosen (dict "name" "portwarden-network" "reports" "[nodenetworks/status]" "settings" .Values.networkSettings) }}
{{- end }}
{{- range $chosen }}
{{- $name := .name }}
{{- $clusterWide := include "portwarden.metadata" (list $name "") }}
{{- $namespaced := include "portwarden.metadata" (list $name $name) }}
---
apiVersion: v1
kind: Namespace
metadata:
  name: {{ $name }}
  labels: {pod-security.kubernetes.io/enforce: privileged}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ $clusterWide }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - {apiGroups: [portwarden.dev], apiVersions: ["*"], resources: {{ .reports }}, operations: [CREATE, UPDATE, DELETE]}
  matchConditions:
  - name: is-agent
    expression: request.userInfo.username == 'system:serviceaccount:{{ $name }}:{{ $name }}'
  validations:
  - expression: >-
      (object == null ? oldObject : object).metadata.name in
      request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([])
    message: an agent may write only its own node's report
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ $clusterWide }}
spec: {policyName: {{ $name }}, validationActions: [Deny]}
---
apiVersion: v1
kind: ServiceAccount
{{ $namespaced }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ $clusterWide }}
rules:
{{- include (print $name ".rights") $ }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
{{ $clusterWide }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects: [{kind: ServiceAccount, name: {{ $name }}, namespace: {{ $name }}}]
---
apiVersion: v1
kind: ConfigMap
{{ $namespaced }}
{{- with .settings }}
data:
  {{- range $key, $value := . }}
  {{ quote $key }}: {{ quote $value }}
  {{- end }}
{{- end }}
{{- end }}
