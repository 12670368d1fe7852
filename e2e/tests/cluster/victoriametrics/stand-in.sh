#!/bin/sh
# Stands in for the programs that no package has: it answers /health on each address that their flags name.
trap exit TERM
touch /tmp/health
for argument; do
  case $argument in
    -httpListenAddr=* | -vminsertAddr=* | -vmselectAddr=*) httpd -p "${argument##*:}" -h /tmp || exit ;;
  esac
done
sleep 2147483647 &
wait
