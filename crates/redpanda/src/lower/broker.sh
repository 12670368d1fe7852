#!/bin/sh
# What a broker's pod does by itself, so that it starts and stops while the operator is down.
set -eu

etc=/etc/redpanda
source=/etc/portwarden
account=/var/run/secrets/kubernetes.io/serviceaccount

# The node's label or annotation. A node without it gives no rack, and the broker still starts.
rack() {
  [ -n "${RACK_KEY:-}" ] || return 0
  case $KUBERNETES_SERVICE_HOST in
    *:*) server=[$KUBERNETES_SERVICE_HOST] ;;
    *) server=$KUBERNETES_SERVICE_HOST ;;
  esac
  node=$(printf 'Authorization: Bearer %s' "$(cat $account/token)" |
    curl --silent --show-error --fail --globoff --max-time 10 --header @- --cacert $account/ca.crt \
      "https://$server:$KUBERNETES_SERVICE_PORT/api/v1/nodes/$KUBERNETES_NODE_NAME?pretty=true") || return
  printf '%s\n' "$node" | grep -F "\"$RACK_KEY\": \"" | sed -n '1s/.*": "\([A-Za-z0-9._-]*\)",\{0,1\}$/"\1"/p'
}

# NAME=VALUE lines. The first for a name counts, and a value may use the names after it.
variables() {
  sed -n -e "s/^${SERVICE_NAME##*-} //p" -e 's/^any //p' $source/config/brokers
  cat $source/joining/peers
  echo "POD_ORDINAL=${SERVICE_NAME##*-}"
  echo "HOST_IP_HASH=$(printf %s "$HOST_IP" | sha256sum | head -c 7)"
  echo "RACK=$1"
  env | grep -E '^(LISTENER_[A-Z0-9_]+_PORT|SERVICE_NAME|POD_NAMESPACE|KUBERNETES_NODE_NAME|HOST_IP)='
}

bootstrap() {
  cat $source/joining/bootstrap.yaml
  [ ! -e $source/properties/bootstrap.yaml ] || cat $source/properties/bootstrap.yaml
  for file in "$source"/properties/text/* "$source"/properties/yaml/*; do
    [ -e "$file" ] || continue
    case $file in
      */text/*) echo "${file##*/}: |2-" ;;
      *) echo "${file##*/}:" ;;
    esac
    sed 's/^/  /' "$file"
    echo
  done
}

# Copies are made once, so that a container that restarts still has the config that fits its pod.
configure() {
  own_rack=$(rack)
  # shellcheck disable=SC2016 # the text is for sed
  variables "$own_rack" | sed 's/^\([A-Z0-9_]*\)=\(.*\)/s|$(\1)|\2|g/' >$etc/variables.sed
  sed -f $etc/variables.sed $source/config/redpanda.yaml >$etc/redpanda.yaml
  bootstrap >$etc/.bootstrap.yaml
  cat $source/config/broker.sh >$etc/broker.sh
}

# Asks this pod's own admin API. No certificate names the loopback address, and no other host is reached.
admin() { # METHOD PATH [CURL_FLAG...]
  method=$1 path=$2
  shift 2
  [ -z "${ADMIN_CLIENT:-}" ] || set -- "$@" --cert "$ADMIN_CLIENT/tls.crt" --key "$ADMIN_CLIENT/tls.key"
  if [ -n "${RPK_PASS:-}" ]; then
    printf 'Authorization: Basic %s' "$(printf %s:%s "$RPK_USER" "$RPK_PASS" | base64 | tr -d '\n')"
  fi | curl --silent --insecure --noproxy '*' --max-time 4 --header @- --request "$method" "$@" "$ADMIN_URL/v1/$path"
}

maintenance() { # METHOD
  id=$(admin GET node_config --fail | sed -n 's/.*"node_id": *\([0-9][0-9]*\).*/\1/p')
  [ -n "$id" ] && admin "$1" "brokers/$id/maintenance" --fail --output /dev/null
}

start() {
  # Whatever drained this broker before it stopped, it now takes work again.
  until maintenance DELETE; do sleep 2; done &
  exec rpk redpanda start "$@"
}

# A broker that is still booting answers with 200 too.
ready() { admin GET status/ready --fail | grep -q '"ready"'; }

# For a node's drain. The operator has drained a broker before it evicts one, without any time limit of the pod's.
drain() { # SECONDS
  maintenance PUT || return 0
  deadline=$(($(date +%s) + $1))
  until admin GET maintenance | grep -q '"finished": *true' || [ "$(date +%s)" -ge $deadline ]; do sleep 1; done
}

"$@"
