#!/usr/bin/env bash
# Times a rehearsal's start and a traced package install, on a disposable host.
#
#   safety.sh ZESTER_PROGRAMS_DIR DEBS_DIR
set -euo pipefail
source "$(dirname "$0")/../tools/hosts.sh"
isolate "$@"
# The journal goes to a real disk, where a sync costs.
disk=$(mktemp -d /var/tmp/zester-bench.XXXXXX)
trap 'rm -rf "$disk"' EXIT
start_host safety "$disk"
# With no nginx started, each install is the same work.
on safety bash -c "mkdir -p /etc/zester; echo 'journal_dir: $disk/journal' >/etc/zester/minion
  printf '#!/bin/sh\nexit 101\n' >/usr/sbin/policy-rc.d; chmod +x /usr/sbin/policy-rc.d"
on safety python3 "$(realpath "$(dirname "$0")")/safety.py" "$(realpath "$1")/zester-call" "$(realpath "$2")"
