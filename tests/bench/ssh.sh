#!/usr/bin/env bash
# Times zester-ssh beside real salt-ssh, each against a real sshd on a disposable host of its own.
#
#   ssh.sh ZESTER_PROGRAMS_DIR SALT_PROGRAMS_DIR SSHD_DEBS_DIR
set -euo pipefail
source "$(dirname "$0")/../tools/hosts.sh"
isolate "$@"
here=$(realpath "$(dirname "$0")")
debs=$(realpath "$3")

port=2222
for program in "$(realpath "$2")/salt-ssh" "$(realpath "$1")/zester-ssh"; do
  name=$(basename "$program")
  start_host "$name"
  # This machine's start-up files would slow each login, and may choose another Python.
  on "$name" bash -es "$debs" $((++port)) <<'SCRIPT'
for deb in "$1"/*.deb; do dpkg-deb --fsys-tarfile "$deb" | tar -x --keep-directory-symlink -C /; done
id sshd &>/dev/null || useradd --system sshd
usermod --password '*' root
rm -rf /root/{.bashrc,.ssh}
mkdir -p /run/sshd /root/.ssh /srv/bench
ssh-keygen -qt ed25519 -N '' -f /srv/bench/host
ssh-keygen -qt ed25519 -N '' -f /srv/bench/key
cp /srv/bench/key.pub /root/.ssh/authorized_keys
echo "[127.0.0.1]:$2 $(cat /srv/bench/host.pub)" >/root/.ssh/known_hosts
/usr/sbin/sshd -f /dev/null -h /srv/bench/host -p "$2" -o 'Subsystem sftp internal-sftp'
SCRIPT
  on "$name" python3 "$here/ssh.py" "$program" /srv/bench $port >"/run/$name.tsv"
done
paste /run/{salt,zester}-ssh.tsv | awk -F'\t' '
  BEGIN { print "| Work | salt-ssh | zester-ssh | Times faster |\n|---|--:|--:|--:|" }
  $1 ~ /^`ssh/ { printf "| %s | %.0f ms | %.0f ms | |\n", $1, $2, $4; next }
  { printf "| %s | %.0f ms | %.0f ms | %.0f |\n", $1, $2, $4, $2 / $4 }'
