#!/usr/bin/env bash
# Times reactions and orchestration beside real Salt, each on a disposable host of its own.
#
#   master.sh ZESTER_PROGRAMS_DIR SALT_PROGRAMS_DIR
set -euo pipefail
source "$(dirname "$0")/../tools/hosts.sh"
isolate "$@"

for program in "$(realpath "$2")/salt" "$(realpath "$1")/zester"; do
  name=$(basename "$program")
  start_host "$name"
  on "$name" python3 "$(realpath "$(dirname "$0")")/master.py" "$program" >"/run/$name.tsv"
done
paste /run/{salt,zester}.tsv | awk -F'\t' '
  BEGIN { print "| Work | Salt | zester | Ratio |\n|---|--:|--:|--:|" }
  { printf "| %s | %.0f %s | %.1f %s | %.0f |\n", $1, $2, $3, $5, $6, $2 / $5 }'
