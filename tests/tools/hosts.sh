# Disposable hosts for scripts, all on one private loopback. Source this, then call `isolate "$@"` first.
# shellcheck shell=bash

enter=$(realpath "$(dirname "${BASH_SOURCE[0]}")/enter.sh")
declare -A host_pid

# Starts the script again in namespaces that end with it, so that it cannot leave a process or a mount behind.
isolate() {
  if (($$ != 1)); then
    exec unshare --net --pid --mount-proc --fork --kill-child "$0" "$@"
  fi
  trap 'exit 130' INT TERM
  mount -t tmpfs run /run
}

# start_host NAME [SHARED_DIR]...
start_host() {
  mkdir "/run/$1.host"
  read -r "host_pid[$1]" < <(sleep infinity | unshare --mount --pid --uts --ipc --fork --kill-child "$enter" "/run/$1.host" "$@")
}

# on NAME COMMAND [ARG]...
on() {
  nsenter --mount --pid --uts --ipc --target "${host_pid[$1]}" -- "${@:2}"
}
