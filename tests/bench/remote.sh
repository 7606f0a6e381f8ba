#!/usr/bin/env bash
# Times state runs through a master that is 20 ms away: Salt's minion and zester's under Salt's master, then zester alone.
#
#   remote.sh ZESTER_PROGRAMS_DIR SALT_PROGRAMS_DIR
set -euo pipefail
source "$(dirname "$0")/../tools/hosts.sh"
isolate "$@"
zester=$(realpath "$1")/zester salt=$(realpath "$2")/salt
disk=$(mktemp -d /var/tmp/zester-bench.XXXXXX)
trap 'rm -rf "$disk"' EXIT
chmod 755 "$disk"

measure() {
  mkdir "$disk/$1"
  start_host "$1" "$disk/$1"
  on "$1" python3 "$(realpath "$(dirname "$0")")/remote.py" "$2-master" "$3-call" "$disk/$1" >"/run/$1.tsv"
}
measure salt "$salt" "$salt"
measure mixed "$salt" "$zester"
measure zester "$zester" "$zester"
paste /run/{salt,mixed,zester}.tsv | awk -F'\t' '
  BEGIN { print "| Work | Salt | zester under salt-master | zester |\n|---|--:|--:|--:|" }
  { printf "| %s | %.0f ms | %.0f ms, %.1f times faster | %.0f ms, %.1f times faster |\n", $1, $2, $4, $2 / $4, $6, $2 / $6 }'
