#!/usr/bin/env bash
# Times zester beside real Salt, each on a disposable host of its own.
#
#   run.sh ZESTER_PROGRAMS_DIR SALT_PROGRAMS_DIR
set -euo pipefail
source "$(dirname "$0")/../tools/hosts.sh"
isolate "$@"
here=$(realpath "$(dirname "$0")")
# A host's own changes stay in memory, so the managed files and the journal go to a real disk, where a sync costs.
disk=$(mktemp -d /var/tmp/zester-bench.XXXXXX)
trap 'rm -rf "$disk"' EXIT
chmod 755 "$disk"

for program in "$(realpath "$2")/salt-call" "$(realpath "$1")/zester-call"; do
  name=$(basename "$program")
  mkdir "$disk/$name"
  start_host "$name" "$disk/$name"
  on "$name" python3 "$here/measure.py" "$program" "$disk/$name" >"/run/$name.tsv"
done
paste /run/{salt,zester}-call.tsv | awk -F'\t' '
  BEGIN { print "| Work | Salt | zester | Times faster |\n|---|--:|--:|--:|" }
  { printf "| %s | %.0f ms, %.0f MiB | %.1f ms, %.0f MiB | %.0f |\n", $1, $2, $3, $5, $6, $2 / $5 }'

echo
start_host history
on history python3 "$here/history.py" "$(realpath "$1")/zester-call"

echo
start_host python
on python python3 "$here/python.py" "$(realpath "$1")/zester-call"

echo
start_host gitfs
on gitfs python3 "$here/gitfs.py" "$(realpath "$1")"
