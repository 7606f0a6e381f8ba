# The demo's rehearsal. demo.sh sources it, with its hosts up and its functions defined.
# shellcheck shell=bash

debs=$(realpath "${ZESTER_TEST_DEBS:-$(dirname "$0")/../target/tools/debs}")
on web1 bash -c "dpkg --purge --force-depends nginx nginx-core nginx-common; dpkg --install '$debs'/nginx*.deb" &>/run/nginx.log
on web1 bash -c 'echo "server { listen 8080; gzip on; }" >/etc/nginx/conf.d/shop.conf'
on master bash -c 'cat >/srv/salt/shop.sls' <<'SLS'
/etc/nginx/conf.d/shop.conf:
  file.managed:
    - contents: server { listen 8080; gzip yes; }

nginx -t:
  cmd.run:
    - onchanges:
      - file: /etc/nginx/conf.d/shop.conf
SLS

say 'A change to nginx has a slip in it. A preview sees nothing wrong.'
show master "zester web1 state.apply shop test=True --state-output=terse"

say 'A rehearsal really runs it, on a throwaway view of the host, and nginx refuses it.'
show master "zester web1 state.apply shop --rehearse" 1
show web1 'grep "gzip on" /etc/nginx/conf.d/shop.conf && nginx -t'
