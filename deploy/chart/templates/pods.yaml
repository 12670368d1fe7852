{{- $labels := include "portwarden.labels" . }}
{{- $metadata := include "portwarden.metadata" (list "portwarden" .Release.Namespace) }}
{{- $image := include "portwarden.image" . }}
{{- $webhook := .Values.parts.webhook }}
{{- if and $webhook (eq (int .Values.metricsPort) (int .Values.webhookPort)) }}
{{- fail "metricsPort and webhookPort are the same port" }}
{{- end }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ $metadata }}
spec:
  podSelector: {matchLabels: {{ $labels }}}
  policyTypes: [Ingress, Egress]
  ingress:
  - ports:
    - {protocol: TCP, port: {{ int .Values.metricsPort }}}
    {{- if $webhook }}
    - {protocol: TCP, port: {{ int .Values.webhookPort }}}
    {{- end }}
  egress: [{}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ $metadata }}
spec:
  selector: {matchLabels: {{ $labels }}}
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
---
apiVersion: apps/v1
kind: Deployment
{{ $metadata }}
spec:
  replicas: {{ int .Values.replicas }}
  strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}
  selector: {matchLabels: {{ $labels }}}
  template:
    metadata: {labels: {{ $labels }}}
    spec:
      serviceAccountName: portwarden
      nodeSelector: {kubernetes.io/os: linux}
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
        labelSelector: {matchLabels: {{ $labels }}}
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      {{- end }}
      {{- with .Values.pullSecrets }}
      imagePullSecrets:
      {{- range . }}
      - name: {{ quote . }}
      {{- end }}
      {{- end }}
      containers:
      - name: operator
        image: {{ quote $image }}
        imagePullPolicy: IfNotPresent
        args:
        - operator
        - --parts={{ include "portwarden.parts" . }}
        - --namespace={{ .Release.Namespace }}
        - --metrics-address=:{{ int .Values.metricsPort }}
        - --protect-metrics
        - {{ print "--sidecar-image=" $image | quote }}
        {{- range .Values.pullSecrets }}
        - {{ print "--sidecar-pull-secret=" . | quote }}
        {{- end }}
        {{- range .Values.watchNamespaces }}
        - {{ print "--watch-namespaces=" . | quote }}
        {{- end }}
        {{- range .Values.agentNodeLabels }}
        - {{ print "--agent-node-label=" . | quote }}
        {{- end }}
        {{- range .Values.networkNodeLabels }}
        - {{ print "--network-node-label=" . | quote }}
        {{- end }}
        {{- if $webhook }}
        - --webhook-address=:{{ int .Values.webhookPort }}
        {{- if .Values.certManager }}
        - --external-certificate
        {{- end }}
        {{- end }}
        {{- if .Values.hideOtherNamespaces }}
        - --hide-other-namespaces
        {{- end }}
        {{- if $webhook }}
        lifecycle: {preStop: {sleep: {seconds: 2}}}
        {{- end }}
        {{- with .Values.vmEnv }}
        env:
        {{- range $name, $value := . }}
        - {name: {{ quote $name }}, value: {{ quote $value }}}
        {{- end }}
        {{- end }}
        ports:
        - {name: metrics, containerPort: {{ int .Values.metricsPort }}}
        {{- if $webhook }}
        - {name: webhook, containerPort: {{ int .Values.webhookPort }}}
        {{- end }}
        readinessProbe: {httpGet: {path: /readyz, port: metrics, scheme: HTTPS}, periodSeconds: 2, timeoutSeconds: 5}
        livenessProbe: {httpGet: {path: /healthz, port: metrics, scheme: HTTPS}, periodSeconds: 20, timeoutSeconds: 5}
        resources: {requests: {cpu: 50m, memory: 64Mi}, limits: {memory: {{ quote .Values.memoryLimit }}}}
        securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}, readOnlyRootFilesystem: true}
        terminationMessagePolicy: FallbackToLogsOnError
