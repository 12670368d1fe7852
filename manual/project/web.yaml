apiVersion: portwarden.dev/v1alpha1
kind: Workload
metadata: {name: web}
spec:
  listeners: [{name: http, address: ":8080", service: {}}]
  template:
    spec:
      containers:
      - name: web
        image: local/busybox:1
        command: [httpd, -f, -p, $(LISTENER_HTTP_PORT)]
