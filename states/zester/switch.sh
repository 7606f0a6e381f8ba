#!/bin/sh
# Changes the minion that runs this host, and goes back unless the new one signs in.
#
#   switch.sh takeover JOB_PID               with MINION_ID, PATIENCE and PUBLIC_KEY in the environment
#   switch.sh upgrade OLD_FILE NEW_FILE      with MINION_ID, PATIENCE and CONFIG_DIR
#
# A unit of its own does the work. It outlives both minions, and starts again after a kill or a reboot.
set -eu
PATH=/usr/sbin:/usr/bin:/sbin:/bin
folder=/var/lib/zester-switch
unit=zester-switch.service
# A new minion has to stay signed in for this many seconds.
steady=3
cd "$folder"

fail() {
  echo "$*" >&2
  exit 1
}

now() {
  cut -d . -f 1 /proc/uptime
}

main_pid() {
  systemctl show --property=MainPID "$1" | cut -d = -f 2
}

# Prints what a function returns, as JSON.
ask() {
  timeout 60 zester-call --out=json --out-indent=-1 "$@" | sed 's/^{"local": *\(.*\)}$/\1/'
}

# The unit reads the plan, each of whose values is a file.
launch() {
  [ ! -e "/etc/systemd/system/$unit" ] || fail "Another switch is under way. \`journalctl -u $unit\` shows it."
  rm -rf plan outcome
  mkdir plan
  cp switch.sh plan/
  for pair in "id=$MINION_ID" "patience=$PATIENCE" "$@"; do
    printf %s "${pair#*=}" >"plan/${pair%%=*}"
  done
  cat >"/etc/systemd/system/$unit" <<UNIT
[Unit]
Description=Change of this host's minion
After=network-online.target salt-minion.service zester-minion.service
Wants=network-online.target

[Service]
ExecStart=/bin/sh $folder/plan/switch.sh work
Restart=on-failure
RestartSec=5

[Install]
WantedBy=multi-user.target
UNIT
  systemctl enable --quiet "$unit"
  sync -f "$folder" /etc/systemd/system
  systemctl restart "$unit"
}

takeover() {
  systemctl is-active --quiet salt-minion || fail "salt-minion.service is not running, so there is nothing to go back to."
  [ "$1" != "$(main_pid salt-minion)" ] || fail "With \`multiprocessing: False\`, the end of this job cannot be seen."
  keys=$(ask --local config.get pki_dir | tr -d '"')
  cmp -s "$PUBLIC_KEY" "$keys/minion.pub" ||
    fail "zester would not use $PUBLIC_KEY, but the keys in $keys. It reads /etc/salt only while /etc/zester has no settings."
  [ "$(ask --local config.get id)" = "$(ask --local test.echo "text=\"$MINION_ID\"")" ] ||
    fail "zester would not use the id $MINION_ID. It reads /etc/salt only while /etc/zester has no settings."
  [ "$(ask --no-return-event test.ping)" = true ] || fail "zester cannot reach the master, so salt-minion stays."
  # A process id means nothing after a reboot, which empties /run.
  echo "$1" >/run/zester-switch.job
  launch kind=takeover config=
  echo "zester-minion takes over when this job has returned. $folder/outcome will say how it went."
}

upgrade() {
  systemctl is-active --quiet zester-minion || fail "zester-minion.service is not running, so there is nothing to go back to."
  launch kind=upgrade "old=$1" "new=$2" "config=$CONFIG_DIR"
  deadline=$(($(now) + 2 * PATIENCE + 600))
  while [ -e "/etc/systemd/system/$unit" ]; do
    [ "$(now)" -lt "$deadline" ] || fail "The switch has not ended. \`journalctl -u $unit\` shows it."
    sleep 1
  done
  [ -e plan/succeeded ] || fail "$(cat outcome)"
  cat outcome
}

# The daemon is signed in under the same id, and the program can run a function.
is_signed_in() {
  if [ -s plan/config ]; then set -- -c "$(cat plan/config)"; fi
  case $(timeout 60 zester-minion "$@" --signed-in 2>plan/cause) in
    "signed in to "*" as $(cat plan/id)") [ "$(ask "$@" --no-return-event test.ping 2>plan/cause)" = true ] ;;
    *) false ;;
  esac
}

signs_in() {
  systemctl reset-failed zester-minion 2>/dev/null || true
  systemctl restart zester-minion 2>plan/cause || return
  deadline=$(($(now) + $(cat plan/patience)))
  while [ "$(now)" -le "$deadline" ]; do
    pid=$(main_pid zester-minion)
    if is_signed_in && sleep "$steady" && is_signed_in && [ "$pid" != 0 ] && [ "$pid" = "$(main_pid zester-minion)" ]; then
      return 0
    fi
    sleep 1
  done
  echo "It did not sign in within $(cat plan/patience) s." >>plan/cause
  journalctl --quiet --output=cat --lines=3 --unit=zester-minion >>plan/cause
  return 1
}

install_package() {
  case $1 in
    *.deb) DEBIAN_FRONTEND=noninteractive timeout 300 dpkg --force-confdef --force-confold --install "$1" ;;
    *) timeout 300 rpm --upgrade --oldpackage --replacepkgs "$1" ;;
  esac
}

# salt-minion stays enabled until the end, so a reboot never finds the host without a minion.
try_takeover() {
  job=$(cat /run/zester-switch.job 2>/dev/null) || job=
  deadline=$(($(now) + 3600))
  while [ -n "$job" ] && grep -qs '^State:.[^Z]' "/proc/$job/status"; do
    [ "$(now)" -lt "$deadline" ] || { echo "The job that began it did not end within an hour." >plan/cause && return 1; }
    sleep 1
  done
  rm -f /run/zester-switch.job
  systemctl stop salt-minion 2>plan/cause && signs_in &&
    systemctl enable --quiet zester-minion 2>plan/cause && systemctl disable --quiet salt-minion 2>plan/cause &&
    echo "zester-minion has taken over from salt-minion." >outcome
}

undo_takeover() {
  systemctl stop zester-minion
  systemctl enable --quiet --now salt-minion
  systemctl disable --quiet zester-minion
  printf 'zester-minion did not take over, and salt-minion is back.\n%s\n' "$(cat plan/failure)" >outcome
}

try_upgrade() {
  install_package "$(cat plan/new)" 2>plan/cause && signs_in && echo "$(cat plan/new) is installed, and has signed in." >outcome
}

undo_upgrade() {
  install_package "$(cat plan/old)"
  if signs_in; then how="has signed in"; else how="has not signed in either"; fi
  printf '%s failed. %s is back, and %s.\n%s\n' "$(cat plan/new)" "$(cat plan/old)" "$how" "$(cat plan/failure)" >outcome
}

# If going back fails, as while another program holds the packages' lock, systemd runs this again.
work() {
  kind=$(cat plan/kind)
  if [ ! -e plan/succeeded ] && [ ! -e plan/failure ]; then
    if "try_$kind"; then : >plan/succeeded; else mv plan/cause plan/failure; fi
  fi
  [ -e plan/succeeded ] || [ -e plan/undone ] || { "undo_$kind"; : >plan/undone; }
  cat outcome
  rm -f ./*.deb ./*.rpm
  systemctl disable --quiet "$unit"
  rm "/etc/systemd/system/$unit"
  systemctl daemon-reload
}

case ${1-} in
  takeover | upgrade | work) "$@" ;;
  *) fail "usage: $0 takeover JOB_PID | upgrade OLD_FILE NEW_FILE" ;;
esac
