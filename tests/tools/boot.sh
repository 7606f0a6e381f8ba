#!/usr/bin/env bash
# Run on a disposable host: boots systemd on that host's files, and lives until it ends or standard input closes.
#
#   boot.sh UNIQUE_NAME [FOLDER_ON_ANOTHER_MOUNT]...
set -euo pipefail
[[ -d /run/changes ]] || { echo "boot.sh must run on a disposable host" >&2; exit 1; }
name=$1
shift

# Start none of the machine's own services, nothing that acts on the kernel, and nothing that empties /tmp.
rm -rf /etc/systemd/system/*.{wants,requires} /usr/sbin/policy-rc.d
for unit in systemd-{binfmt,firstboot,modules-load,random-seed,remount-fs,sysctl,sysusers,tmpfiles-setup,update-utmp}.service; do
  ln -sf /dev/null "/etc/systemd/system/$unit"
done
tr -d - </proc/sys/kernel/random/uuid >/etc/machine-id

# Control groups belong to the machine, so this systemd gets one of its own and sees it as the root.
mkdir /run/{cgroups,machine}
mount -t cgroup2 cgroup2 /run/cgroups
group=/run/cgroups/$name
mkdir "$group"
end() {
  while find "$group" -name cgroup.procs -exec cat {} + | grep . >/run/left; do
    xargs kill -KILL </run/left || true
    sleep 0.1
  done
  find "$group" -depth -type d -delete
}
trap 'exec 2>/dev/null; end' EXIT

mount --bind / /run/machine
(
  echo "$BASHPID" >"$group/cgroup.procs"
  export SYSTEMD_NSPAWN_TMPFS_TMP=0 SYSTEMD_NSPAWN_LOCK=0
  exec unshare --cgroup --pid --fork --mount-proc sh -c 'mount -t cgroup2 cgroup2 /sys/fs/cgroup && exec "$@"' sh \
    systemd-nspawn --quiet --register=no --keep-unit --link-journal=no --resolv-conf=off --timezone=off \
    --console=passive --directory=/run/machine --machine="$(hostname)" --bind-ro=/run/changes "${@/#/--bind-ro=}" \
    --boot -- --unit=basic.target
) </dev/null &
cat <&0 >/dev/null &
wait -n
