# shellcheck shell=bash
# One node: containerd, a kubelet and kube-proxy, with their own view of the machine.

cmd__run-node() {
  enter_cgroups "$1"
  exec unshare --cgroup "$SELF" _boot-node "$1"
}

cmd__boot-node() {
  local n=${1#node} dir=$STATE/$1 log=$STATE/log/$1 image
  hostname "$1"
  isolate_node "$dir"
  configure_node "$dir" "$n"
  as_unit containerd --config "$dir/containerd.toml" 2>>"$log-containerd.log" &
  wait_for 60 containerd ctr version
  for image in "$STATE"/images/*.tar; do ctr -n k8s.io images import "$image"; done
  as_unit kubelet --config="$dir/kubelet.yaml" --kubeconfig="$KUBECONFIG" --node-ip="$NET.$((10 + n))" \
    --housekeeping-interval=1m 2>>"$log-kubelet.log" &
  as_unit kube-proxy --kubeconfig="$KUBECONFIG" --cluster-cidr="$PODS.0.0/16" --oom-score-adj=0 \
    --conntrack-max-per-core=0 2>>"$log-proxy.log" &
  wait
}

# Runs a program in a cgroup named as systemd would name it, by which the agent tells whose a socket is.
as_unit() { # COMMAND...
  local root=/sys/fs/cgroup
  [[ ! -d $HYBRID ]] || root=$HYBRID
  mkdir -p "$root/$1.service"
  echo "$BASHPID" >"$root/$1.service/cgroup.procs"
  exec "$@"
}

# Gives a node its own view of the paths, cgroups and kernel settings that its programs write to.
isolate_node() { # DIR
  local path setting
  for path in /var/lib/kubelet /var/lib/containerd /var/lib/cni /var/lib/portwarden /var/log /etc/cni /mnt; do
    mkdir -p "$path" "$1$path"
    mount --bind "$1$path" "$path"
  done
  mount -t tmpfs run /run
  mount -t sysfs sys /sys
  mount_cgroups
  for setting in vm/overcommit_memory vm/panic_on_oom kernel/panic kernel/panic_on_oops \
    kernel/keys/root_maxkeys kernel/keys/root_maxbytes; do
    cat "/proc/sys/$setting" >"/run/${setting##*/}"
    mount --bind "/run/${setting##*/}" "/proc/sys/$setting"
  done
  mount --make-rshared /
}

mount_cgroups() {
  local root=/sys/fs/cgroup hierarchies controllers
  hierarchies=$(cgroup_v1_hierarchies)
  if [[ -n $hierarchies ]]; then
    mount -t tmpfs cgroup $root
    while read -r controllers _; do
      mkdir "$root/${controllers#name=}"
      mount -t cgroup -o "${controllers/#name=/none,name=}" cgroup "$root/${controllers#name=}"
    done <<<"$hierarchies"
    mkdir "$HYBRID"
    mount -t cgroup2 cgroup "$HYBRID"
  else
    # Version 2 hands controllers down only from a group that holds no process itself.
    mount -t cgroup2 cgroup $root
    mkdir -p $root/init
    echo $$ >$root/init/cgroup.procs
    sed 's/[^ ]*/+&/g' $root/cgroup.controllers >$root/cgroup.subtree_control
  fi
}

configure_node() { # DIR NUMBER
  mkdir -p /etc/cni/net.d
  cat >/etc/cni/net.d/10-pods.conflist <<JSON
{"cniVersion": "0.4.0", "name": "pods", "plugins": [
  {"type": "ptp", "ipam": {"type": "host-local", "subnet": "$PODS.$2.0/24", "routes": [{"dst": "0.0.0.0/0"}]}},
  {"type": "portmap", "capabilities": {"portMappings": true}}]}
JSON
  cat >"$1/containerd.toml" <<TOML
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "$PAUSE"
  restrict_oom_score_adj = true
  disable_apparmor = true
  stats_collect_period = 600
  cni = { bin_dir = "/usr/lib/cni", conf_dir = "/etc/cni/net.d" }
TOML
  echo "nameserver $NET.1" >"$1/resolv.conf"
  cat >"$1/kubelet.yaml" <<YAML
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
cgroupsPerQOS: false
enforceNodeAllocatable: []
maxPods: 260
failSwapOn: false
oomScoreAdj: 0
evictionHard: {memory.available: 100Mi}
imageGCHighThresholdPercent: 100
localStorageCapacityIsolation: false
clusterDNS: [$NET.1]
clusterDomain: cluster.local
resolvConf: $1/resolv.conf
volumePluginDir: $1/flex
syncFrequency: 5s
YAML
}
