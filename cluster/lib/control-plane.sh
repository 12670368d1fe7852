# shellcheck shell=bash
# etcd, the API server, the controller manager and the scheduler. They run in the hub, which is not a node.

make_credentials() {
  cd "$STATE/pki" || return
  local key=(-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 30) token
  openssl req -x509 "${key[@]}" -subj /CN=test-cluster -keyout ca.key -out ca.crt
  openssl req -x509 "${key[@]}" -CA ca.crt -CAkey ca.key -subj /CN=kube-apiserver \
    -addext basicConstraints=CA:FALSE -keyout api.key -out api.crt \
    -addext "subjectAltName=IP:$NET.1,IP:$SERVICES.1,DNS:kubernetes.default.svc"
  openssl genrsa -out sa.key 2048
  token=$(openssl rand -hex 16)
  echo "$token,admin,admin,system:masters" >tokens.csv
  kubectl config set-cluster test --server="https://$NET.1:6443" --certificate-authority=ca.crt --embed-certs
  kubectl config set-credentials admin --token="$token"
  kubectl config set-context test --cluster=test --user=admin
  kubectl config use-context test
}

# Records each write by a service account: even one that changes nothing, and so leaves no other trace.
audit_policy() {
  cat <<YAML
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
- level: Metadata
  userGroups: ["system:serviceaccounts"]
  verbs: [create, update, patch, delete, deletecollection]
YAML
}

# Starts the API server again whenever it ends, as a kubelet would.
serve_api() {
  local pki=$STATE/pki
  while :; do
    kube-apiserver --etcd-servers=http://127.0.0.1:2379 --advertise-address="$NET.1" \
      --tls-cert-file="$pki/api.crt" --tls-private-key-file="$pki/api.key" \
      --token-auth-file="$pki/tokens.csv" --authorization-mode=RBAC --allow-privileged \
      --service-account-key-file="$pki/sa.key" --service-account-signing-key-file="$pki/sa.key" \
      --service-account-issuer=https://kubernetes.default.svc --service-cluster-ip-range="$SERVICES.0/16" \
      --audit-policy-file="$STATE/audit.yaml" --audit-log-path="$STATE/log/audit.log" \
      --enable-priority-and-fairness=false --enable-admission-plugins=OwnerReferencesPermissionEnforcement \
      --kubelet-preferred-address-types=InternalIP --enable-aggregator-routing 2>>"$STATE/log/apiserver.log" &
    echo $! >"$STATE/api-server.inner-pid"
    wait $! || sleep 1
  done
}

cmd__run-hub() {
  local pki=$STATE/pki log=$STATE/log
  audit_policy >"$STATE/audit.yaml"
  etcd --data-dir="$STATE/etcd" --unsafe-no-fsync --heartbeat-interval=500 --election-timeout=2500 2>>"$log/etcd.log" &
  serve_api &
  wait_for 180 "the API server" kubectl get --raw /readyz
  kube-controller-manager --kubeconfig="$KUBECONFIG" --leader-elect=false --secure-port=0 \
    --service-account-private-key-file="$pki/sa.key" --root-ca-file="$pki/ca.crt" \
    --kube-api-qps=100 --kube-api-burst=200 \
    --flex-volume-plugin-dir="$STATE/flex" 2>>"$log/controller-manager.log" &
  echo $! >"$STATE/controller-manager.inner-pid"
  kube-scheduler --kubeconfig="$KUBECONFIG" --leader-elect=false --secure-port=0 2>>"$log/scheduler.log" &
  # Only pods ask, and a benchmark's thousands of Services would keep it busy.
  [[ ! -e $STATE/has-nodes ]] || serve_dns
  wait
}

# Gives a node the label and the taint that kubeadm gives to a control-plane node.
mark_control_plane() { # NODE
  kubectl label node "$1" node-role.kubernetes.io/control-plane=
  kubectl taint node "$1" node-role.kubernetes.io/control-plane:NoSchedule
}

signal_in_hub() { # PROGRAM SIGNAL
  cmd_exec hub kill "-$2" "$(cat "$STATE/$1.inner-pid")"
}
