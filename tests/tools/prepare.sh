#!/usr/bin/env bash
# Installs what a Debian or Ubuntu machine lacks for one purpose: build, dist, lint, deny, fuzz, demo, bench, hot-code or test.
set -euo pipefail
tools=$(cd "$(dirname "$0")/../.." && pwd)/target/tools
salt_release=3008.4
deny_release=0.19.0
linters=(ruff==0.17.8 mypy==2.5.0)
cross_tools=(ziglang==0.17.1 cargo-zigbuild==0.24.1)
extension=saltext.apache==1.0.1
pepper=salt-pepper==0.7.6
oldest_python=3.6

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

install_packages() {
  local package missing=()
  for package; do
    [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  echo "Installing, which needs root: ${missing[*]}"
  as_root apt-get update -qq
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}"
}

# Real Salt is the peer in the mixed fleets and in the benchmark.
install_salt() {
  install_packages python3-venv python3-dev
  [[ ! -e $tools/salt/$salt_release ]] || return 0
  echo "Installing Salt $salt_release into $tools/salt"
  python3 -m venv --clear "$tools/salt"
  "$tools/salt/bin/pip" install --quiet --disable-pip-version-check "salt==$salt_release"
  touch "$tools/salt/$salt_release"
}

install_from_pypi() {
  local folder=$tools/$1
  shift
  [[ $(cat "$folder/complete" 2>/dev/null) != "$*" ]] || return 0
  echo "Installing $* into $folder"
  python3 -m venv --clear "$folder"
  "$folder/bin/pip" install --quiet --disable-pip-version-check "$@"
  echo "$*" >"$folder/complete"
}

# Apart from Salt, so that only the test that asks for it finds it.
install_extension() {
  [[ ! -e $tools/extension/$extension ]] || return 0
  "$tools/salt/bin/pip" install --quiet --disable-pip-version-check --no-deps --upgrade --target "$tools/extension" "$extension"
  touch "$tools/extension/$extension"
}

# The usual client of the REST API. It imports pkg_resources, which later setuptools lack.
install_pepper() {
  [[ ! -e $tools/pepper/$pepper ]] || return 0
  "$tools/salt/bin/pip" install --quiet --disable-pip-version-check --upgrade --target "$tools/pepper" "$pepper" 'setuptools<80'
  touch "$tools/pepper/$pepper"
}

# The oldest interpreter that the Python worker supports, from pyenv or conda-forge.
install_oldest_python() {
  local link=$tools/oldest-python found
  [[ $("$link" --version 2>/dev/null) != "Python $oldest_python."* ]] || return 0
  found=$(compgen -G "${PYENV_ROOT:-$HOME/.pyenv}/versions/$oldest_python.*/bin/python3" | head -n 1) || true
  if [[ -z $found ]] && command -v micromamba >/dev/null; then
    micromamba create --quiet --yes --prefix "$tools/python" --channel conda-forge "python=$oldest_python" &&
      found=$tools/python/bin/python3
  fi
  [[ -n $found ]] || echo "Python $oldest_python needs pyenv or micromamba, so the worker is tested only on this system's." >&2
  ln -sfn "${found:-/usr/bin/python3}" "$link"
}

# Servers that tests install on their disposable hosts, and that this machine should not run.
download_servers() {
  [[ $(cat "$tools/debs.complete" 2>/dev/null) != "$*" ]] || return 0
  echo "Downloading $* into $tools/debs"
  mkdir -p "$tools/debs"
  as_root apt-get update -qq
  local lacking
  mapfile -t lacking < <(apt-get install --simulate --no-install-recommends "$@" | awk '$1 == "Inst" { print $2 }')
  (cd "$tools/debs" && apt-get download -qq -o APT::Sandbox::User="$(id -un)" "$@" "${lacking[@]}")
  echo "$*" >"$tools/debs.complete"
}

# A program whose files a test unpacks on its host, with those that it needs and this machine lacks.
download_set() {
  local folder=$tools/debs/$1 lacking
  shift
  [[ $(cat "$folder/complete" 2>/dev/null) != "$*" ]] || return 0
  echo "Downloading $* into $folder"
  rm -rf "$folder"
  mkdir -p "$folder"
  as_root apt-get update -qq
  mapfile -t lacking < <(apt-get install --simulate --no-install-recommends "$@" | awk '$1 == "Inst" { print $2 }')
  (cd "$folder" && apt-get download -qq -o APT::Sandbox::User="$(id -un)" "$@" "${lacking[@]}")
  echo "$*" >"$folder/complete"
}

download_nginx() {
  compgen -G "$tools/debs/nginx_*" >/dev/null || download_servers nginx
}

# conda-forge's build takes seconds to install, and the source some minutes.
install_deny() {
  ! PATH=$PATH:$tools/deny/bin command -v cargo-deny >/dev/null || return 0
  echo "Installing cargo-deny $deny_release into $tools/deny"
  if command -v micromamba >/dev/null; then
    micromamba create --quiet --yes --prefix "$tools/deny" --channel conda-forge "cargo-deny=$deny_release" && return
  fi
  cargo install --quiet --locked --debug --root "$tools/deny" "cargo-deny@$deny_release"
}

if [[ $1 == deny ]]; then
  install_deny
  exit
fi
if ! command -v dpkg-query >/dev/null; then
  echo "This is not Debian or Ubuntu, so nothing is installed for you. $0 lists what is needed." >&2
  exit 0
fi
install_packages gcc libc6-dev libssl-dev pkg-config
case $1 in
  build) ;;
  dist)
    # A program of the other architecture prints its manual pages under qemu.
    install_packages binutils elfutils libc6-amd64-cross libc6-arm64-cross make perl python3-venv qemu-user rpm
    install_from_pypi cross "${cross_tools[@]}"
    ;;
  lint)
    install_packages python3-venv
    install_from_pypi lint "${linters[@]}"
    ;;
  fuzz) install_packages g++ ;;
  demo)
    install_packages hostname iproute2 passwd util-linux
    download_nginx
    ;;
  bench)
    download_nginx
    install_packages hostname iproute2 openssh-client passwd time util-linux
    download_set sshd openssh-server
    install_salt
    ;;
  hot-code) install_packages hostname iproute2 passwd util-linux valgrind ;;
  test)
    install_packages acl age attr bzip2 createrepo-c cron curl dbus debconf-utils dnf elfutils git gnupg hostname iproute2 \
      libnss-extrausers locales nftables openssh-client openssl passwd patch procps rpm strace systemd systemd-container \
      tzdata unzip util-linux xz-utils zip
    install_salt
    install_extension
    install_pepper
    install_oldest_python
    # The packages of Node itself bring it along, and conflict with those of Debian.
    command -v npm >/dev/null || install_packages npm
    download_set firewalld firewalld
    download_set mariadb mariadb-server
    download_set ruby ruby
    download_set selinux policycoreutils-python-utils
    download_set sudo sudo busybox
    download_set zypper zypper
    download_servers apache2 iptables nginx openssh-server postgresql \
      bind9-dnsutils dnsmasq-base iputils-ping traceroute
    ;;
  *)
    echo "usage: $0 build|dist|lint|deny|fuzz|demo|bench|hot-code|test" >&2
    exit 2
    ;;
esac
