#!/usr/bin/env bash
# Plays zester's main job on a master and three minions, each on a disposable host. It fails if any step surprises it.
#
#   demo.sh PROGRAMS_DIR
set -euo pipefail
source "$(dirname "$0")/tools/hosts.sh"
isolate "$@"
PATH=$(realpath "$1"):$PATH:/usr/sbin:/sbin
states=$(realpath "$(dirname "$0")/../states")
minions=(web1 web2 db1)

if [[ -t 1 ]]; then bold=$'\e[1m' plain=$'\e[0m'; else bold='' plain=''; fi

say() {
  printf '\n%s# %s%s\n' "$bold" "$1" "$plain"
}

# show HOST COMMAND [EXPECTED_STATUS]
show() {
  local status=0
  printf '%s%s$ %s%s\n' "$bold" "$1" "$2" "$plain"
  on "$1" bash -c "$2" </dev/null || status=$?
  ((status == 0)) || echo "(exit status $status)"
  ((status == ${3:-0})) || { echo "The demo expected exit status ${3:-0}." >&2; exit 1; }
}

start_daemon() {
  printf '%s%s$ %s &%s\n' "$bold" "$1" "$2" "$plain"
  on "$1" "$2" </dev/null &>"/run/$1.log" &
}

wait_until() {
  for _ in {1..300}; do
    if on master bash -c "$1" &>/dev/null; then return; fi
    sleep 0.3
  done
  echo "Gave up waiting for: $1" >&2
  tail /run/*.log >&2
  exit 1
}

fingerprint() {
  on web1 bash -c 'cat /etc/{passwd,group,shadow,motd}; ls -lR --time-style=+ /srv/site /home' | cksum
}

for host in master "${minions[@]}"; do
  start_host "$host"
  on "$host" mkdir -p /etc/zester
done
on master bash -c "echo 'interface: 0.0.0.0' >/etc/zester/master; cp -r '$states' /srv/salt; mv /srv/salt/pillar /srv/pillar"

say 'Start a master and three minions, and accept their keys.'
start_daemon master zester-master
for host in "${minions[@]}"; do
  on "$host" bash -c "echo '{id: $host, master: 127.0.0.1, acceptance_wait_time: 1, random_reauth_delay: 1}' >/etc/zester/minion"
  start_daemon "$host" zester-minion
done
wait_until '(($(zester-key -l pre | grep -c "^[a-z]*[12]$") == 3))'
show master 'zester-key -y -A'
wait_until "zester '*' test.ping"
show master "zester '*' test.ping"

say 'Add a user, with no SLS file.'
show master "zester 'web*' user.present deploy uid=1500 --state-output=terse"

say 'Apply a tree, with pillar and a template from the master.'
show master "zester 'web*' state.apply site --state-output=terse"
show master "zester 'web*' cmd.run 'cat /srv/site/site.conf'"
before=$(fingerprint)

say 'Apply one that fails half-way.'
show master "zester 'web*' state.apply broken --state-output=mixed" 1
show web1 'cat /srv/site/site.conf; id deploy' 1

say 'Undo it.'
show master "zester 'web*' state.revert --state-output=terse"
show web1 'cat /srv/site/site.conf; id deploy'
[[ $(fingerprint) == "$before" ]] || { echo 'web1 is not as it was.' >&2; exit 1; }

source "$(dirname "$0")/demo/roll-out.sh"
source "$(dirname "$0")/demo/lock-out.sh"
source "$(dirname "$0")/demo/rehearsal.sh"

say 'The same engine needs no master.'
show db1 "zester-call --local --file-root '$states' state.apply site --state-output=terse"

say 'Done. The hosts end with this script, and this machine is unchanged.'
