# shellcheck shell=bash
# A bridge in the hub's namespace joins the nodes and this machine. The hub routes between pods and serves DNS.

plug() { # NAME ADDRESS [NAMESPACE]: joins a namespace, or this machine, to the bridge
  local ip=(ip ${3:+-n "$3"}) link=$PREFIX-$1
  "${ip[@]}" link add "$link" type veth peer name "$1" netns "$PREFIX-hub"
  ip -n "$PREFIX-hub" link set "$1" master br0 up
  "${ip[@]}" addr add "$2/24" dev "$link"
  "${ip[@]}" link set "$link" up
}

make_router() { # NAMESPACE
  ip netns add "$1"
  ip -n "$1" link set lo up
  ip netns exec "$1" sysctl -qw net.ipv4.ip_forward=1
}

make_network() { # NODES
  local hub=$PREFIX-hub n
  make_router "$hub"
  ip -n "$hub" link add br0 type bridge
  ip -n "$hub" addr add "$NET.1/24" dev br0
  ip -n "$hub" link set br0 up
  plug host "$NET.254"
  ip route add "$PODS.0.0/16" via "$NET.1"
  for n in $(seq "$1"); do
    make_router "$PREFIX-node$n"
    plug "node$n" "$NET.$((10 + n))" "$PREFIX-node$n"
    ip -n "$PREFIX-node$n" route add default via "$NET.1"
    ip -n "$hub" route add "$PODS.$n.0/24" via "$NET.$((10 + n))"
  done
}

remove_network() {
  local namespace
  ip link del "$PREFIX-host" 2>/dev/null || true
  for namespace in /run/netns/"$PREFIX"-{hub,node[0-9]}; do
    [[ ! -e $namespace ]] || ip netns del "${namespace##*/}"
  done
}

# Stands in for CoreDNS: A records for Services and for the named pods of headless Services.
serve_dns() {
  mkdir -p "$STATE/hosts"
  dnsmasq --keep-in-foreground --conf-file=/dev/null --pid-file= --user=root --no-resolv --no-hosts \
    --local=/#/ --addn-hosts="$STATE/hosts" --listen-address="$NET.1" --bind-interfaces &
  local dnsmasq=$!
  follow_records "$dnsmasq" services &
  follow_records "$dnsmasq" endpointslices --selector=service.kubernetes.io/headless &
}

follow_records() { # DNSMASQ_PID RESOURCE [KUBECTL_FLAG...]
  local records
  while sleep 1; do
    kubectl get "${@:2}" --all-namespaces --watch --output-watch-events --output=json |
      jq --null-input --unbuffered --raw-output --from-file "${SELF%/*}/lib/records.jq" |
      while read -r records; do
        echo "${records//;/$'\n'}" >"$STATE/$2.hosts"
        mv "$STATE/$2.hosts" "$STATE/hosts/$2"
        kill -HUP "$1"
      done || true
  done
}
