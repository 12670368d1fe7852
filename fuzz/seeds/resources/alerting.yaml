apiVersion: operator.victoriametrics.com/v1beta1
kind: VMAlertmanager
metadata: {name: main}
spec:
  replicaCount: 2
  extraArgs: {cluster.listen-address: ":9095"}
  configRawYaml: "route: {receiver: nobody}\nreceivers: [{name: nobody}]\n"
---
apiVersion: operator.victoriametrics.com/v1beta1
kind: VMAlert
metadata: {name: main}
spec:
  selectAllByDefault: true
  evaluationInterval: 1s
  datasource: {url: "http://store:8429"}
  notifiers: [{url: "http://vmalertmanager-main:9093"}]
---
apiVersion: operator.victoriametrics.com/v1beta1
kind: VMRule
metadata: {name: down}
spec:
  groups: [{name: down, rules: [{alert: Down, expr: up == 0, for: 5m, annotations: {a: "{{ $labels.job }}"}}]}]
---
apiVersion: operator.victoriametrics.com/v1beta1
kind: VMAuth
metadata: {name: main}
spec: {selectAllByDefault: true, port: "8427"}
---
apiVersion: operator.victoriametrics.com/v1beta1
kind: VMUser
metadata: {name: ada}
spec:
  username: ada
  password: sesame
  targetRefs:
  - {static: {url: "http://store:8429?a=b"}, paths: [/api/.*], src_query_args: ["db=~a.*"], target_path_suffix: "/t?c=d"}
