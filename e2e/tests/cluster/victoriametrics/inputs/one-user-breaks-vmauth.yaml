apiVersion: operator.victoriametrics.com/v1beta1
kind: VMAuth
metadata: {name: a, namespace: default}
spec: {selectAllByDefault: true}
---
apiVersion: operator.victoriametrics.com/v1beta1
kind: VMUser
metadata: {name: u, namespace: team}
spec:
  username: u
  password: made-up
  targetRefs: [{static: {url: "http://vm:8428"}, headers: ["AccountID: {{.MetricsTenant}}"]}]
