{{- define "portwarden.configuration" -}}
apiVersion: admissionregistration.k8s.io/v1
{{ include "portwarden.metadata" (list "portwarden" "") }}
  {{- if .Values.certManager }}
  annotations: {cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/portwarden}
  {{- end }}
{{- end }}

{{- /* Takes a list: the root context and the path. It ends inside the namespace selector. */}}
{{- define "portwarden.webhook" }}
{{- $root := first . }}
  admissionReviewVersions: [v1]
  clientConfig:
    service: {namespace: {{ quote $root.Release.Namespace }}, name: portwarden-webhook, path: {{ last . }}, port: 443}
  failurePolicy: Ignore
  sideEffects: None
  timeoutSeconds: 3
  namespaceSelector:
    matchExpressions:
    - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, {{ quote $root.Release.Namespace }}]}
    {{- with $root.Values.watchNamespaces }}
    - {key: kubernetes.io/metadata.name, operator: In, values: {{ toJson . }}}
    {{- end }}
{{- end }}

{{- if .Values.parts.webhook }}
{{- $home := .Release.Namespace }}
{{- $created := "operations: [CREATE], scope: Namespaced" }}
{{- $written := "operations: [CREATE, UPDATE], scope: Namespaced" }}
apiVersion: v1
kind: Service
{{ include "portwarden.metadata" (list "portwarden-webhook" $home) }}
spec:
  selector: {{ include "portwarden.labels" . }}
  ports: [{name: https, port: 443, targetPort: webhook}]
---
kind: MutatingWebhookConfiguration
{{ include "portwarden.configuration" . }}
webhooks:
- name: repair.portwarden.dev
  {{- include "portwarden.webhook" (list . "/repair") }}
    matchLabels: {portwarden.dev/repair: "true"}
  reinvocationPolicy: IfNeeded
  rules: [{apiGroups: [""], apiVersions: [v1], resources: [pods], {{ $created }}}]
- name: services.portwarden.dev
  {{- include "portwarden.webhook" (list . "/validate") }}
  rules: [{apiGroups: [""], apiVersions: [v1], resources: [services], {{ $written }}}]
---
kind: ValidatingWebhookConfiguration
{{ include "portwarden.configuration" . }}
webhooks:
- name: validate.portwarden.dev
  {{- include "portwarden.webhook" (list . "/validate") }}
  rules:
  - {apiGroups: [apps], apiVersions: [v1], resources: [daemonsets, deployments, statefulsets], {{ $written }}}
  - {apiGroups: [batch], apiVersions: [v1], resources: [cronjobs], {{ $written }}}
  - {apiGroups: [""], apiVersions: [v1], resources: [configmaps, replicationcontrollers], {{ $written }}}
  {{- range .Files.Get "products.json" | fromJsonArray }}
  {{- range ternary .validated.on .validated.off (eq (toString (get $.Values.parts .name)) "true") }}
  - {{ toJson . }}
  {{- end }}
  {{- end }}
- name: pods.portwarden.dev
  {{- include "portwarden.webhook" (list . "/validate") }}
  rules:
  - {apiGroups: [""], apiVersions: [v1], resources: [pods], {{ $created }}}
  - {apiGroups: [apps], apiVersions: [v1], resources: [replicasets], {{ $written }}}
  - {apiGroups: [batch], apiVersions: [v1], resources: [jobs], {{ $written }}}
  matchConditions:
  - name: not-from-a-template
    expression: >-
      !has(object.metadata.ownerReferences) || !object.metadata.ownerReferences.exists(owner,
      owner.apiVersion in ['apps/v1', 'batch/v1'] || owner.kind == 'ReplicationController')
{{- if .Values.certManager }}
---
apiVersion: cert-manager.io/v1
kind: Issuer
{{ include "portwarden.metadata" (list "portwarden" $home) }}
spec: {selfSigned: {}}
---
apiVersion: cert-manager.io/v1
kind: Certificate
{{ include "portwarden.metadata" (list "portwarden" $home) }}
spec:
  secretName: portwarden-tls
  dnsNames: [portwarden-webhook.{{ $home }}.svc]
  issuerRef: {kind: Issuer, name: portwarden}
{{- end }}
{{- end }}
