# shellcheck shell=bash
# Images are made from this machine's programs, as the cluster can reach no registry.

# The programs that the examples and tests run, under the names that the examples use.
build_stock_images() {
  cmd_image "$PAUSE" "/bin/sleep 2147483647"
  cmd_image local/busybox:1 /bin/sh
  cmd_image local/etcd:1 /usr/bin/etcd "$TOOLS/bin/etcd"
  cmd_image prom/node-exporter:v1.5.0 /usr/bin/node_exporter /usr/bin/prometheus-node-exporter:/usr/bin/node_exporter
  local program
  for program in vmagent vmalert vmauth victoria-metrics; do
    cmd_image "victoriametrics/$program:v1.112.0" "/usr/bin/$program" "$NEWER_VICTORIAMETRICS/bin/$program"
  done
}

cmd_image() {
  local user=0 work
  if [[ ${1:-} == --user ]]; then
    user=$2
    shift 2
  fi
  (($# >= 2)) || die "image needs a name and an entrypoint"
  [[ -d $STATE/images ]] || die "not running"
  work=$(mktemp -d -p "$STATE")
  make_root "$work/root" "${@:3}"
  pack "$work/root" . >"$work/layer.tar"
  jq -n --arg entrypoint "$2" --arg user "$user" --arg arch "$(dpkg --print-architecture)" \
    --arg layer "sha256:$(checksum "$work/layer.tar")" \
    '{os: "linux", architecture: $arch, rootfs: {type: "layers", diff_ids: [$layer]},
      config: {Entrypoint: ($entrypoint | split(" ")), User: $user, Env: ["PATH=/usr/bin:/bin"]}}' >"$work/config.json"
  jq -n --arg ref "$1" '[{Config: "config.json", RepoTags: [$ref], Layers: ["layer.tar"]}]' >"$work/manifest.json"
  pack "$work" manifest.json config.json layer.tar >"$work/image.tar"
  cmd_load "$work/image.tar"
  rm -rf "$work"
}

# Fills a directory with busybox, the given files and the libraries that they link to.
make_root() { # DIR [FILE[:DEST]...]
  local root=$1 item file dest
  install -d "$root" "$root"/{bin,etc}
  install -d -m 1777 "$root/tmp"
  cp /bin/busybox "$root/bin/"
  chroot "$root" /bin/busybox --install -s /bin
  for item in "${@:2}"; do
    file=${item%%:*} dest=/usr/bin/${item##*/}
    [[ $item != *:* ]] || dest=${item#*:}
    install -D "$file" "$root$dest"
    { ldd "$file" 2>/dev/null | grep -o '/[^ ]*' || true; } | xargs -r cp -L --parents -t "$root"
  done
}

# The same files always give the same bytes, so that loading an image again can be skipped.
pack() { tar --create --sort=name --mtime=@0 --directory "$@"; }

checksum() { openssl dgst -sha256 -r "$1" | cut -c1-64; }

# Keeps the last archive loaded under each name, for the nodes that are not running now.
cmd_load() {
  local ref kept node
  [[ -d $STATE/images ]] || die "not running"
  ref=$(tar -xOf "$1" manifest.json 2>/dev/null | jq -er '.[0].RepoTags[0]') ||
    ref=$(tar -xOf "$1" index.json | jq -er '.manifests[0].annotations["io.containerd.image.name"]') ||
    die "$1 is not an archive of a named image"
  kept=$STATE/images/${ref//[\/:]/_}.tar
  if ! cmp -s "$1" "$kept"; then
    rm -f "$kept"
    for node in $(nodes); do cmd_exec "$node" ctr -n k8s.io images import - <"$1" >/dev/null; done
    cp "$1" "$kept"
  fi
  checksum "$kept"
}
