# shellcheck shell=bash
# The programs that the cluster, the tests and the linters need.

DEBIAN_PACKAGES=(
  busybox-static conntrack containerd containernetworking-plugins curl dnsmasq-base iproute2 iptables jq openssl
  procps runc chromium prometheus prometheus-alertmanager prometheus-node-exporter shellcheck skopeo victoria-metrics
  git pre-commit python3-jsonschema docker-registry apache2-utils socat strace
  libcap-ng0 libnuma1 libunbound8 libxdp1
)
CONDA_PACKAGES=(kubernetes-server=1.34 kubernetes-node=1.34 kubernetes-client=1.34 kubernetes-helm etcd actionlint flux)
# Debian 12 has VictoriaMetrics 1.79. The 1.112 of Debian 13 runs here too, unpacked beside it.
NEWER_VICTORIAMETRICS=$TOOLS/victoriametrics-1.112
# Installed, it would start on this machine's own network. The libraries above are for it.
OPEN_VSWITCH=$TOOLS/openvswitch

cmd_install() {
  command -v dpkg-query >/dev/null || die "needs Debian or a derivative, for: ${DEBIAN_PACKAGES[*]}"
  local missing
  mapfile -t missing < <(missing_debian_packages)
  ((${#missing[@]} == 0)) && has_conda_packages && [[ -d $NEWER_VICTORIAMETRICS && -d $OPEN_VSWITCH ]] && return
  [[ $EUID == 0 ]] || die "needs root, to install programs and to create namespaces and mounts"
  if ! has_conda_packages; then
    command -v micromamba >/dev/null || die "needs micromamba on PATH, to install from conda-forge: ${CONDA_PACKAGES[*]}"
    # `create` would replace the programs of an earlier install, which may be running.
    local action=create
    [[ ! -d $TOOLS/conda-meta ]] || action=install
    micromamba "$action" --quiet --yes --prefix "$TOOLS" --channel conda-forge "${CONDA_PACKAGES[@]}"
  fi
  ((${#missing[@]} == 0)) || install_without_services "${missing[@]}"
  [[ -d $NEWER_VICTORIAMETRICS ]] || unpack_from_debian trixie "$NEWER_VICTORIAMETRICS" victoria-metrics
  [[ -d $OPEN_VSWITCH ]] || unpack_from_debian bookworm "$OPEN_VSWITCH" openvswitch-common openvswitch-switch
}

has_conda_packages() { [[ -x $TOOLS/bin/kubelet && -x $TOOLS/bin/actionlint && -x $TOOLS/bin/flux ]]; }

missing_debian_packages() {
  local package installed
  installed=$(dpkg-query --show --showformat='${Package} ${db:Status-Status}\n')
  for package in "${DEBIAN_PACKAGES[@]}"; do
    grep -qxF "$package installed" <<<"$installed" || echo "$package"
  done
}

# Debian starts a daemon when it is installed and at every boot; these are wanted only inside the cluster and the tests.
install_without_services() { # PACKAGE...
  local package
  if [[ -d /run/systemd/system ]]; then
    for package in "$@"; do
      case $package in
        containerd | docker-registry | prometheus | prometheus-* | victoria-metrics) systemctl mask "$package.service" ;;
      esac
    done
  fi
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >/dev/null
}

# Takes packages of any release from this machine's mirror, and leaves the machine's own sources as they are.
unpack_from_debian() { # RELEASE DIRECTORY PACKAGE...
  local work mirror apt package
  apt-get update -qq
  # shellcheck disable=SC2016 # apt expands it
  mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
  [[ -n $mirror ]] || die "needs a Debian mirror among apt's sources, for ${*:3} of $1"
  work=$(mktemp -d)
  mkdir -p "$work/lists/partial"
  echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $1 main" >"$work/sources.list"
  apt=(apt-get -qq -o "Dir::Etc::SourceList=$work/sources.list" -o Dir::Etc::SourceParts=- -o "Dir::State::Lists=$work/lists"
    -o "Dir::Cache=$work" -o APT::Sandbox::User=root)
  "${apt[@]}" update
  for package in "${@:3}"; do
    (cd "$work" && "${apt[@]}" download "$package/$1" && dpkg --extract "$package"_*.deb root)
  done
  mv "$work/root/usr" "$2"
  rm -rf "$work"
}
