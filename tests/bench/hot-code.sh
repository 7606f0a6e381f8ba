#!/usr/bin/env bash
# Prints cmd/hot-code.txt: the functions that everyday work enters, as valgrind sees them on a disposable host.
#
#   hot-code.sh ZESTER_PROGRAMS_DIR
set -euo pipefail
source "$(dirname "$0")/../tools/hosts.sh"
isolate "$@"
programs=$(realpath "$1") states=$(realpath "$(dirname "$0")/states")
work=$(mktemp -d /var/tmp/zester-bench.XXXXXX)
trap 'rm -rf "$work"' EXIT
start_host profile "$work"

mkdir "$work/pillar"
echo "base: {'*': [site]}" >"$work/pillar/top.sls"
echo "role: {{ salt['pillar.get']('site:role', salt['grains.get']('os')) }}" >"$work/pillar/site.sls"
trees="file_roots: {base: [$states]}, pillar_roots: {base: [$work/pillar]}"
echo "{$trees, interface: 127.0.0.1, auto_accept: true}" >"$work/master"
echo "{$trees, master: 127.0.0.1, id: profile, account_mode: salt, grains: {work: $work}}" >"$work/minion"
# Valgrind does not follow a launcher, so the one program gets the daemon's name.
ln -s "$programs/zester-call" "$work/zester-minion"
call=("$programs/zester-call" -c "$work")
traced=(valgrind --tool=callgrind --demangle=no --log-file=/dev/null "--callgrind-out-file=$work/%p.calls")

# Prints a title, and the functions of the last traced runs that no earlier title has.
report() {
  echo "# $1"
  cat "$work"/*.calls | sed -nE 's/^c?fn=\([0-9]+\) (_ZN.*)17h[0-9a-f]{16}E.*/\1/p' | LC_ALL=C sort -u >"$work/entered"
  rm "$work"/*.calls
  # A name also stands for the closures inside it, which sort just after it.
  grep -vxFf "$work/listed" "$work/entered" | awk '!last || index($0, last) != 1 { print; last = $0 }'
  cat "$work/entered" >>"$work/listed"
}
touch "$work/listed"

on profile "${call[@]}" --local state.apply tenants >/dev/null
for format in highstate json; do
  on profile "${traced[@]}" "${call[@]}" --local "--out=$format" user.present tenant0 createhome=False >/dev/null
done
report 'An ad hoc state'

on profile "${traced[@]}" "${call[@]}" --local state.apply tenants >/dev/null
report 'A converged tree'

on profile "$programs/zester-master" -c "$work" -l quiet &
on profile "${traced[@]}" "${call[@]}" state.apply tenants >/dev/null
report 'The same through a master'

# Under valgrind a minion cannot start a worker, and says so. A ping needs none.
on profile timeout --preserve-status 20 "${traced[@]}" "$work/zester-minion" -c "$work" -l quiet &
minion=$!
sleep 12
on profile "$programs/zester" -c "$work" profile test.ping >/dev/null
wait $minion
report 'A minion'
