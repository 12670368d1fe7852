{{- $hasStorage := false }}
{{- range include "portwarden.products" . | fromJsonArray }}{{ $hasStorage = or $hasStorage .hasStorage }}{{ end }}
{{- if $hasStorage }}
{{- $metadata := include "portwarden.metadata" (list "portwarden-keeps-claims" "") }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ $metadata }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: ["*"], resources: [persistentvolumeclaims], operations: [DELETE]}
  validations:
  - expression: request.userInfo.username != 'system:serviceaccount:{{ .Release.Namespace }}:portwarden'
    message: Portwarden may not delete a claim
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ $metadata }}
spec: {policyName: portwarden-keeps-claims, validationActions: [Deny]}
{{- end }}
