apiVersion: operator.victoriametrics.com/v1beta1
kind: VMRule
metadata: {name: disks, namespace: monitoring}
spec:
  groups:
  - name: disks
    rules:
    - {alert: Watchdog, expr: vector(1)}
    - {alert: DiskFull, expr: "ru(node_filesystem_avail_bytes, node_filesystem_size_bytes) > 90"}
