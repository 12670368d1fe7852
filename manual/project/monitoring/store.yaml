apiVersion: operator.victoriametrics.com/v1beta1
kind: VMSingle
metadata: {name: metrics}
spec:
  image: {tag: v1.112.0}
  retentionPeriod: "1"
