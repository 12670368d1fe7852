#!/bin/sh
# Stands in for rpk and its broker. The tests' process reads the config, and answers with the calls to make.
# shellcheck disable=SC2317 # those calls reach the functions
set -eu
[ "$1 $2" = "redpanda start" ] || exit 0
server='' version=''
# shellcheck source=/dev/null
. /etc/stand-in

# Like a broker, it takes up a new certificate without a restart.
listen() { # PORT TARGET [TLS_OPTIONS CERTIFICATE]
  [ $# -gt 2 ] || exec socat "TCP-LISTEN:$1,fork,reuseaddr" "$2"
  while :; do
    socat -lf/dev/null "OPENSSL-LISTEN:$1,fork,reuseaddr,$3" "$2" &
    served=$(readlink -f "$4")
    while [ "$(readlink -f "$4")" = "$served" ]; do sleep 2; done
    kill $!
    wait $! || true
  done
}

# A real broker of the Kafka protocol, where the image has one. It speaks no TLS, so `listen` is in front of it.
kafka() { # LOCAL_PORT ADVERTISED
  [ -x /usr/bin/tansu ] || exec socat "TCP-LISTEN:$1,fork,reuseaddr" "EXEC:echo $(echo "$2" | tr : ' ')"
  exec tansu broker --silent --listener-url "tcp://127.0.0.1:$1" --advertised-listener-url "tcp://$2"
}

disk=/var/lib/redpanda/data/uuid
[ -s $disk ] || cat /proc/sys/kernel/random/uuid >$disk
encoded() { base64 <"$1" | tr -d '\n'; }

trap 'exit 0' TERM
printf '{"namespace": "%s", "disk": "%s", "version": "%s", "user": "%s", "config": "%s", "bootstrap": "%s"}' \
  "$(sed -n 's/^search \([^.]*\).*/\1/p' /etc/resolv.conf)" "$(cat $disk)" "$version" "${RP_BOOTSTRAP_USER:-}" \
  "$(encoded /etc/redpanda/redpanda.yaml)" "$(encoded /etc/redpanda/.bootstrap.yaml)" |
  curl --silent --show-error --no-buffer --data-binary @- "http://$server/" |
  while read -r call; do eval "$call" </dev/null & done &
wait $!
exit 1
