apiVersion: operator.victoriametrics.com/v1beta1
kind: VMSingle
metadata: {name: metrics}
spec:
  image: {tag: v1.79.5}
  retentionPeriod: "1"
