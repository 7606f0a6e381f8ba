#!/usr/bin/env bash
# Turns the new namespaces it is started in into a disposable host, prints its outer pid, and lives until
# standard input closes. Its files are an overlay of the real ones, with every change kept in memory.
#
#   unshare --mount --pid --uts --ipc [--net] --fork --kill-child enter.sh EMPTY_DIR HOST_NAME [SHARED_DIR]...
set -euo pipefail
stage=$1 name=$2
shift 2
read -r outer_pid _ </proc/self/stat
((outer_pid != $$)) || { echo "enter.sh must run in namespaces of its own" >&2; exit 1; }

mapfile -t mounts < <(findmnt --raw --noheadings --output TARGET | grep -Ev '^/((proc|sys|dev|run)(/|$)|$)')
root=$stage/root
mount -t tmpfs -o mode=755 layers "$stage"
mkdir "$root" "$stage/upper" "$stage/work"
mount -t overlay -o "lowerdir=/,upperdir=$stage/upper,workdir=$stage/work" host "$root"

# An overlay ends at a mount point. Programs and inputs may live beyond one, so those get overlays too.
for point in "${mounts[@]}"; do
  [[ -d $point && -d $root$point ]] || continue
  mkdir -p "$stage/upper-of$point" "$stage/work-of$point"
  mount -t overlay -o "lowerdir=$point,upperdir=$stage/upper-of$point,workdir=$stage/work-of$point" host "$root$point" 2>/dev/null ||
    mount --bind -o ro "$point" "$root$point" || true
done

mount -t proc proc "$root/proc"
mount --bind -o ro "$root/proc/sys" "$root/proc/sys"
mount -t sysfs -o ro sysfs "$root/sys"
mount -t tmpfs -o mode=755 run "$root/run"
mount -t tmpfs -o mode=755 dev "$root/dev"
mkdir -m 1777 "$root"/{run/lock,run/changes,dev/shm,dev/pts}
mount --bind -o ro "$stage/upper" "$root/run/changes"
cp -a /dev/{null,zero,full,random,urandom,tty,fd,stdin,stdout,stderr} "$root/dev/"
mount -t devpts -o newinstance,ptmxmode=666 devpts "$root/dev/pts"
ln -s pts/ptmx "$root/dev/ptmx"
for shared; do
  mkdir -p "$root$shared"
  mount --bind "$shared" "$root$shared"
done

hostname "$name"
rm -f "$root"/etc/{hosts,resolv.conf}
printf '127.0.0.1 localhost\n127.0.1.1 %s.example.test %s\n' "$name" "$name" >"$root/etc/hosts"
echo 'nameserver 127.0.0.1' >"$root/etc/resolv.conf"
ip link set lo up

cd "$root"
pivot_root . .
umount --lazy .
cd /
# The real machine's own configuration and data must not steer a test.
rm -rf /etc/{salt,zester} /var/{lib,cache}/zester /srv/{salt,pillar}
echo "$outer_pid"
# This shell is process 1: it reaps orphans, and when it ends so does everything on the host.
cat >/dev/null
exit
