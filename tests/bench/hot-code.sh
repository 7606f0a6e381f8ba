#!/usr/bin/env bash
# Lists the functions that converged runs execute, for cmd/build.rs.
#
#   hot-code.sh PROGRAMS_DIR LIST
set -euo pipefail
source "$(dirname "$0")/../tools/hosts.sh"
isolate "$@"
PATH=$(realpath "$1"):$PATH:/usr/sbin:/sbin
here=$(realpath "$(dirname "$0")")
examples=$(realpath "$here/../../states")
call=(zester-call --local --file-root "$here/states" --file-root "$examples" --pillar-root "$examples/pillar")

traced() {
  on box valgrind --quiet --tool=callgrind --demangle=no --separate-recs=1 --callgrind-out-file=/run/calls.%p "${call[@]}" "$@"
}

start_host box
on box sh -c "mkdir -p /etc/zester; echo '{id: web1, account_mode: salt, grains: {work: /srv}}' >/etc/zester/minion"
{
  on box "${call[@]}" state.apply tenants,site
  traced --out=json state.apply tenants
  traced state.apply site
  traced state.single user.present name=tenant0 createhome=False
} >/dev/null
on box sh -c 'cat /run/calls.*' | sed -nE 's/^c?fn=\([0-9]+\) (_ZN|_R)/\1/p' | LC_ALL=C sort -u >"$2"
