#!/usr/bin/env bash
# Times reactions and orchestration beside real Salt, each on a disposable host of its own.
#
#   master.sh ZESTER_PROGRAMS_DIR SALT_PROGRAMS_DIR
#
# Or holds simulated minions on two masters with one PostgreSQL, and prints what each minion and each return costs.
# That needs the example `load` and Debian's postgresql.
#
#   master.sh ZESTER_PROGRAMS_DIR --cluster [MINIONS]
set -euo pipefail
if [[ ${2-} == --cluster ]]; then
  # /tmp may be in memory, where a commit costs nothing.
  TMPDIR=/var/tmp exec "$1/examples/load" "$1/zester-master" --masters 2 --minions "${3-18000}"
fi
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
