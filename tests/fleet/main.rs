//! A master, its minions and the `zester` command, with real sockets between disposable hosts.

#![allow(clippy::unwrap_used)]

mod beacons;
mod certificates;
mod command;
mod compound;
mod confirmed;
mod copying;
mod events;
mod failures;
mod files;
mod masters;
mod migration;
mod minion;
mod operators;
mod orchestration;
mod revert;
mod rollouts;
mod salt;
mod schedule;
mod secrets;
mod story;

use std::process::Child;

use zester_testhost::{Fleet, Json, Reply};

/// Notes each start in `/run/starts`, and ends once `/run/gate` exists.
const GATED: &str = "echo started >>/run/starts; until [ -e /run/gate ]; do sleep 0.1; done; echo finished";

const SITE: &str = "
ops:
  group.present:
    - gid: 2500
/srv/site.conf:
  file.managed:
    - source: salt://files/site.jinja
    - template: jinja
    - group: ops
    - require:
      - group: ops
";

/// The state `site`, whose file shows the minion's own pillar. Only `web*` has either.
fn write_site(fleet: &Fleet) {
    let master = &fleet.master;
    master.write("/srv/salt/top.sls", "base:\n  'web*': [site]\n").write("/srv/salt/site.sls", SITE);
    master.write("/srv/salt/files/site.jinja", "{{ grains.role }} {{ pillar.token }}\n");
    master.write("/srv/pillar/top.sls", "base:\n  'web*': [web]\n");
    master.write("/srv/pillar/web.sls", "token: for-{{ grains.id }}\n");
}

fn finish(command: Child) -> Reply {
    command.wait_with_output().unwrap().into()
}

fn minions_in(returns: &Json) -> String {
    returns.as_object().unwrap().keys().cloned().collect::<Vec<_>>().join(" ")
}

fn has_user(fleet: &Fleet, minion: &str, user: &str) -> bool {
    fleet.minion(minion).run("id", &[user]).status == 0
}
