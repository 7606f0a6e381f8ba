#!/usr/bin/env bash
# Makes a tarball, a .deb and an .rpm from a built zester-call, of this architecture or another.
#
#   package.sh [--glibc NEWEST] [--megabytes MOST] [--level GZIP_LEVEL] ZESTER_CALL OUTPUT_DIR
set -euo pipefail
shopt -s inherit_errexit
export LC_ALL=C
umask 022
here=$(realpath "$(dirname "$0")")
project=$here/../..
summary='Salt-compatible state engine, minion and master'
description="zester applies Salt's SLS trees, speaks Salt's protocol, and can revert a
failed run. Installing it starts nothing."

fail() {
  echo "package.sh: $*" >&2
  exit 1
}

newest_glibc='' most_megabytes='' level=9
while (($# > 2)); do
  case $1 in
    --glibc) newest_glibc=$2 ;;
    --megabytes) most_megabytes=$2 ;;
    --level) level=$2 ;;
    *) fail "there is no option $1" ;;
  esac
  shift 2
done
(($# == 2)) || fail "give the path of zester-call, and a folder for the packages"
program=$1 output=$(realpath -m "$2")

case $(readelf --file-header "$program") in
  *X86-64*) machine=x86_64 architecture=amd64 ;;
  *AArch64*) machine=aarch64 architecture=arm64 ;;
  *) fail "$program is not a program for x86-64 or arm64" ;;
esac
emulator=()
[[ $machine == "$(uname -m)" ]] || emulator=("qemu-$machine" -L "/usr/$machine-linux-gnu")
glibc=$(readelf --version-info --wide "$program" | grep -oP 'Name: GLIBC_\K[0-9.]+' | sort -V | tail -n 1)
if [[ $newest_glibc ]] && ! printf '%s\n' "$glibc" "$newest_glibc" | sort -V -C; then
  fail "$program needs glibc $glibc, which is newer than $newest_glibc"
fi

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
tree=$stage/tree
share=$tree/usr/share

run() {
  "${emulator[@]}" "$tree/usr/bin/$1" "${@:2}"
}

lay_out() {
  local source name
  mkdir -p "$tree/usr/bin" "$share"/{man/man1,bash-completion/completions,zsh/vendor-completions,fish/vendor_completions.d}
  eu-strip -o "$tree/usr/bin/zester-call" "$program"
  chmod 755 "$tree/usr/bin/zester-call"
  for source in "$project"/cmd/src/bin/*.rs; do
    name=$(basename "$source" .rs)
    [[ $name == zester-call ]] || ln -s zester-call "$tree/usr/bin/$name"
    run "$name" --generate man | gzip -9n >"$share/man/man1/$name.1.gz"
    run "$name" --generate bash >"$share/bash-completion/completions/$name"
    run "$name" --generate zsh >"$share/zsh/vendor-completions/_$name"
    run "$name" --generate fish >"$share/fish/vendor_completions.d/$name.fish"
  done
  install -Dm644 -t "$tree/usr/lib/systemd/system" "$here"/*.service
  install -Dm644 -t "$tree/etc/zester" "$here"/*.example
  install -Dm644 -t "$share/doc/zester" "$project"/{README.md,LICENSE,pkg/api/openapi.yaml}
  tar -c -C "$project" --exclude=states/zester/packages --mode=u=rwX,go=rX docs states | tar -x --no-same-owner -C "$share/doc/zester"
}

# dpkg-shlibdeps would give this machine's versions, and knows no other architecture.
debian_dependencies() {
  local library
  readelf --dynamic "$program" | grep -oP 'NEEDED.*\[\K[^]]+' | while read -r library; do
    case $library in
      ld-linux* | lib[cm].so.6 | libdl.so.2 | libpthread.so.0 | librt.so.1 | libutil.so.1) echo "libc6 (>= $glibc)" ;;
      libgcc_s.so.1) echo libgcc-s1 ;;
      libcrypto.so.3 | libssl.so.3) echo 'libssl3t64 | libssl3' ;;
      *) fail "$program needs $library, and no Debian package is known for it" ;;
    esac
  done | sort -u | sed -z 's/\n/, /g'
}

make_deb() {
  local dependencies
  dependencies=$(debian_dependencies)
  install -Dt "$tree/DEBIAN" "$here"/{postinst,prerm}
  (cd "$tree" && find etc -type f -printf '/%p\n' | sort >DEBIAN/conffiles && find usr -type f -exec md5sum {} + >DEBIAN/md5sums)
  cat >"$tree/DEBIAN/control" <<CONTROL
Package: zester
Version: $version
Architecture: $architecture
Maintainer: The zester project
Installed-Size: $(du -sk "$tree" | cut -f1)
Depends: ${dependencies}passwd
Recommends: ca-certificates
Section: admin
Priority: optional
Description: $summary
 ${description//$'\n'/$'\n' }
CONTROL
  dpkg-deb --root-owner-group -Zgzip "-z$level" --build "$tree" "$output/zester_${version}_$architecture.deb" >/dev/null
  rm -r "$tree/DEBIAN"
}

# rpmbuild finds the libraries and their symbols' versions by itself.
make_rpm() {
  mv "$share"/zsh/{vendor-completions,site-functions}
  cat >"$stage/zester.spec" <<SPEC
%global __os_install_post %{nil}
%global _build_id_links none
%global _binary_payload w$level.gzdio
%global _rpmfilename zester-$version-1.$machine.rpm
%global debug_package %{nil}
Name: zester
Version: $version
Release: 1
Summary: $summary
License: Apache-2.0
Requires: /usr/sbin/useradd
Recommends: ca-certificates
%description
$description
%install
cp -al "$tree/." %{buildroot}
%post -f $here/postinst
%preun -f $here/prerm
%files
%dir /etc/zester
%config(noreplace) /etc/zester/*
/usr/bin/*
/usr/lib/systemd/system/*
/usr/share/bash-completion/completions/*
/usr/share/fish/vendor_completions.d/*
/usr/share/zsh/site-functions/*
%doc /usr/share/man/man1/*
%doc /usr/share/doc/zester
SPEC
  rpmbuild -bb --quiet --target "$machine-linux" --define "_topdir $stage/rpm" --define "_rpmdir $output" "$stage/zester.spec"
}

lay_out
version=$(run zester --version | cut -d ' ' -f 2)
read -r bytes _ < <(du --summarize --block-size=1 "$tree")
if [[ $most_megabytes ]] && ((bytes > most_megabytes * 1000000)); then
  fail "the package unpacks to $bytes bytes, which is more than $most_megabytes MB"
fi
mkdir -p "$output"
tar -c --owner=0 --group=0 --sort=name -C "$tree" etc usr | gzip -n "-$level" >"$output/zester-$version-linux-$machine.tar.gz"
make_deb
make_rpm
echo "zester $version for $machine is in $output. It needs glibc $glibc, and unpacks to $bytes bytes."
