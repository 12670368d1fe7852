apiVersion: operator.victoriametrics.com/v1beta1
kind: VMUser
metadata: {name: tenant-header, namespace: monitoring}
spec:
  bearerToken: t1
  headers: ["X-Scope-OrgID: team-a"]
  response_headers: ["X-Resp: yes"]
  targetRefs: [{static: {url: "http://backend.monitoring.svc"}}]
