#!/usr/bin/env bash
# Makes a tarball and a .deb from built programs.
#
#   package.sh PROGRAMS_DIR OUTPUT_DIR
set -euo pipefail
umask 022
here=$(realpath "$(dirname "$0")")
project=$here/../.. programs=$1 output=$2
read -r _ version < <("$programs/zester" --version)
tree=$(mktemp -d)
trap 'rm -rf "$tree"' EXIT
chmod 755 "$tree"
share=$tree/usr/share

mkdir -p "$output" "$share"/{man/man1,bash-completion/completions,zsh/vendor-completions,fish/vendor_completions.d}
install -Ds "$programs/zester-call" "$tree/usr/bin/zester-call"
for source in "$project"/cmd/src/bin/*.rs; do
  name=$(basename "$source" .rs)
  [[ $name == zester-call ]] || ln -s zester-call "$tree/usr/bin/$name"
  "$programs/$name" --generate man | gzip -9n >"$share/man/man1/$name.1.gz"
  "$programs/$name" --generate bash >"$share/bash-completion/completions/$name"
  "$programs/$name" --generate zsh >"$share/zsh/vendor-completions/_$name"
  "$programs/$name" --generate fish >"$share/fish/vendor_completions.d/$name.fish"
done
install -Dm644 -t "$tree/usr/lib/systemd/system" "$here"/*.service
install -Dm644 -t "$tree/etc/zester" "$here"/*.example
install -Dm644 -t "$share/doc/zester" "$project"/{README.md,LICENSE}
install -Dm644 -t "$share/doc/zester" "$project/pkg/api/openapi.yaml"
cp -r --no-preserve=mode "$project"/{docs,states} "$share/doc/zester/"

tar -czf "$output/zester-$version-linux-$(uname -m).tar.gz" --owner=0 --group=0 --sort=name -C "$tree" etc usr

architecture=$(dpkg --print-architecture)
read -r _ libc < <(getconf GNU_LIBC_VERSION)
install -Dt "$tree/DEBIAN" "$here"/{postinst,prerm}
printf '/etc/zester/%s.example\n' master minion >"$tree/DEBIAN/conffiles"
cat >"$tree/DEBIAN/control" <<CONTROL
Package: zester
Version: $version
Architecture: $architecture
Maintainer: The zester project
Installed-Size: $(du -sk "$tree" | cut -f1)
Depends: libc6 (>= $libc), libgcc-s1, libssl3t64 | libssl3, passwd
Section: admin
Priority: optional
Description: Salt-compatible state engine, minion and master
 zester applies Salt's SLS trees, speaks Salt's protocol, and can revert a
 failed run. Installing it starts nothing.
CONTROL
dpkg-deb --root-owner-group -Zgzip --build "$tree" "$output/zester_${version}_$architecture.deb"
