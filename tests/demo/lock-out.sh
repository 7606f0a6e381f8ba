# A part of demo.sh: a firewall rule cuts a minion off, and the minion takes it back.
# shellcheck shell=bash

say 'Add a minion on a network of its own, and give it a firewall that cuts it off from the master.'
start_host edge1
read -r edge_network < <(unshare --net bash -c 'echo $$; exec sleep infinity')
ip link add name uplink type veth peer name edge netns "$edge_network"
ip address add 10.0.0.1/24 dev uplink
ip link set uplink up
on_edge() { nsenter --net --target "$edge_network" nsenter --mount --pid --uts --ipc --target "${host_pid[edge1]}" -- bash -c "$1"; }
on_edge "ip address add 10.0.0.2/24 dev edge; ip link set edge up; mkdir -p /etc/zester
  echo '{id: edge1, master: 10.0.0.1, acceptance_wait_time: 1, random_reauth_delay: 1}' >/etc/zester/minion"
on_edge zester-minion </dev/null &>/run/edge1.log &
wait_until 'zester-key -y -a edge1; zester edge1 test.ping'
show master 'cat /srv/salt/lockout.sls'
show master 'zester edge1 state.apply lockout revert_unless_confirmed=3 --state-output=terse' 1

say 'It could open no new connection, so it undid the run by itself.'
show master "zester edge1 cmd.run 'nft list ruleset | wc -l'"
[[ -z $(on_edge 'nft list ruleset') ]] || { echo 'The firewall is still up.' >&2; exit 1; }
show master 'zester-key -y -q -d edge1'
