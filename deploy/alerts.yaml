# Prometheus alert rules for the operator and the agents. They also serve as the `spec` of a PrometheusRule.
groups:
- name: portwarden
  rules:
  - alert: PortwardenHasNoLeader
    expr: max(portwarden_leader) == 0 or absent(portwarden_leader)
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: No replica of Portwarden leads, so Workloads are not updated and rollouts stand still.
  - alert: PortwardenCannotWatch
    expr: sum by (watch) (rate(portwarden_watch_errors_total[5m])) > 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: Portwarden keeps failing to watch {{ $labels.watch }}; see its log.
  - alert: PortwardenReconcilesFail
    expr: sum by (controller) (rate(portwarden_reconciles_total{result="error"}[5m])) > 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: Portwarden's {{ $labels.controller }} controller keeps failing; see its log.
  - alert: PortConflict
    expr: sum by (rule) (portwarden_conflicts{severity="error"}) > 0
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: Some objects want the same port ({{ $labels.rule }}); see Events with the reason PortConflict.
  - alert: PodMissedItsRepair
    expr: max(portwarden_unrepaired_pods) > 0
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: Some pods were admitted while the webhook was away; see Events with the reason NotRepaired.
  - alert: WorkloadNotReady
    expr: max without (instance, pod) (portwarden_workload_ready) == 0
    for: 30m
    labels: {severity: warning}
    annotations:
      summary: Workload {{ $labels.workload }} is not Ready; its Ready condition says why.
  - alert: RolloutStalled
    expr: max without (instance, pod, reason) (portwarden_rollout_state{state="Stalled"}) == 1
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: The rollout of {{ $labels.statefulset }} is stalled; `portwarden rollout status` says why.
  - alert: NodeOverMemoryLimit
    expr: max(portwarden_nodes{verdict="over"}) > 0
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: Some nodes stall for lack of memory; `portwarden nodes` says which.
  - alert: NodeReportMissing
    expr: max(portwarden_nodes{verdict="unknown"}) > 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: Some nodes that should have an agent have no fresh report; `portwarden nodes` says which.
  - alert: AgentSettingsRefused
    expr: max(portwarden_agent_settings_refused) == 1
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: The agents do not run as configured; see the Events in the namespace portwarden-agent.
  - alert: AgentCannotReport
    expr: increase(portwarden_agent_write_errors_total[10m]) > 0 and increase(portwarden_agent_writes_total[10m]) == 0
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: The agent at {{ $labels.instance }} cannot write its report; see its log.
  - alert: NodeNetworkNotApplied
    expr: max by (state) (portwarden_node_networks{state=~"failed|refused|drifted|stalled"}) > 0
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: The network of some nodes is not as their templates say ({{ $labels.state }}); `portwarden network plan` says why.
  - alert: NodeNetworkKeepsDrifting
    expr: increase(portwarden_network_repairs_total[30m]) > 5
    labels: {severity: warning}
    annotations:
      summary: Something keeps undoing the work of the network agent at {{ $labels.instance }}; its log names the steps.
  - alert: NetworkSettingsRefused
    expr: max(portwarden_network_settings_refused) == 1
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: The network agents do not run as configured; see the Events in the namespace portwarden-network.
