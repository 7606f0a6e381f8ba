//! Salt's settings that zester does not honour. Other unknown names are the user's own, for `config.get`.

use zester_value::Value;

use crate::Role;
use crate::reader::Reader;

/// Going on without one of these would give more access than the configuration means to.
const PROTECTIVE: &str = "renderer_whitelist renderer_blacklist ssl fips_mode";
const PROTECTIVE_ON_MINION: &str = "sudo_user cmd_blacklist_glob \
    cmd_whitelist_glob lock_saltenv grains_blacklist";
const PROTECTIVE_ON_MASTER: &str = "client_acl client_acl_blacklist \
    require_minion_sign_messages drop_messages_signature_fail signing_key_pass key_pass";

const IGNORED: &str = "engines hgfs_remotes svnfs_remotes \
    returner_dirs outputter_dirs ext_job_cache event_return open_mode \
    discovery state_aggregate state_compress_ids state_tabular state_output_pct color_theme \
    log_granular_levels pillar_opts";
const IGNORED_ON_MINION: &str = "pillar_cache return providers id_function use_master_when_local source_address \
    source_interface_name source_ret_port source_publish_port master_failback minion_sign_messages cache_jobs \
    mine_return_job snapper_states global_state_conditions disabled_requisites proxy_host backup_mode \
    reactor append_minionid_config_dirs multifunc_ordered";
const IGNORED_ON_MASTER: &str = "eauth_acl_module order_masters syndic_master cluster_id \
    rest_tornado archive_jobs";

/// Settings for which only these values work, and whether another stops the start.
const LIMITED: [(&str, &[&str], bool); 6] = [
    ("transport", &["zeromq"], true),
    ("master_type", &["str", "failover", "disable"], true),
    ("keys.cache_driver", &["localfs_key"], true),
    ("module_executors", &["direct_call"], false),
    ("master_job_cache", &["local_cache"], false),
    ("cache", &["localfs"], false),
];

/// All that this file knows of.
pub(crate) fn names<'a>() -> impl Iterator<Item = &'a str> {
    let lists = [PROTECTIVE, PROTECTIVE_ON_MINION, PROTECTIVE_ON_MASTER, IGNORED, IGNORED_ON_MINION, IGNORED_ON_MASTER];
    lists.into_iter().flat_map(str::split_whitespace).chain(LIMITED.map(|(name, ..)| name))
}

pub(crate) fn check(reader: &mut Reader, role: Role) {
    let (protective, ignored) = match role {
        Role::Minion => ([PROTECTIVE, PROTECTIVE_ON_MINION], [IGNORED, IGNORED_ON_MINION]),
        Role::Master => ([PROTECTIVE, PROTECTIVE_ON_MASTER], [IGNORED, IGNORED_ON_MASTER]),
    };
    let raw = reader.raw().clone();
    let in_use = |lists: [&'static str; 2]| {
        lists
            .into_iter()
            .flat_map(str::split_whitespace)
            .filter(|name| raw.get(name).is_some_and(|value| value.is_true()))
    };
    for name in in_use(protective) {
        reader.refuse(name, "is not supported, and ignoring it would weaken security; remove it to go on".into());
    }
    for name in in_use(ignored) {
        reader.warn(name, "is not supported and has no effect");
    }
    for (name, allowed, is_fatal) in LIMITED {
        let values = raw.get(name).map_or_else(Vec::new, |value| value.to_vec().unwrap_or_else(|| vec![value]));
        let is_other = |value: &&Value| !allowed.iter().any(|allowed| **value == *allowed);
        let Some(other) = values.iter().find(is_other) else { continue };
        let problem = format!("supports only {}, not {other}", allowed.join(", "));
        if is_fatal { reader.refuse(name, problem) } else { reader.warn(name, &problem) }
    }
    if role == Role::Minion {
        check_user(reader);
    }
    crate::ModuleRules::check(reader);
}

/// Salt drops to `user` by itself. A minion that stayed root instead would give its master more than was meant.
fn check_user(reader: &mut Reader) {
    let user = reader.raw().get("user").filter(|user| user.is_true() && *user != "root");
    let Some(user) = user.filter(|_| nix::unistd::geteuid().is_root()) else { return };
    let problem = format!("does not switch accounts: start the program as {user}, or remove the setting");
    reader.refuse("user", problem);
}
