# Part of demo.sh: a roll-out whose check fails in the second wave.
# shellcheck shell=bash

on master tee /srv/salt/release.sls >/dev/null <<'SLS'
/srv/site/release:
  file.managed:
    - contents: version 2
SLS
on master tee /srv/salt/health.sls >/dev/null <<'SLS'
the site answers:
  cmd.run:
    - name: test ! -e /run/site-is-down
SLS
on web2 touch /run/site-is-down

say 'Roll a release out in waves. Its check passes on web1 and fails on web2, so both come back.'
show master "zester 'web*' state.apply release --rollout 1,100% --verify health --soak 1 --state-output=terse" 1
show master "zester 'web*' file.file_exists /srv/site/release --out=txt"
for host in web1 web2; do
  on "$host" test ! -e /srv/site/release || { echo "$host is not as it was." >&2; exit 1; }
done
