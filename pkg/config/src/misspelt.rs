//! A name that is no setting, but one slip away from one. Any other is the user's own, for `config.get`.

use zester_value::{Value, text};

use crate::reader::Reader;
use crate::{git, sources, unsupported};

/// Settings that have no default among the raw ones, because they are optional or another crate reads them.
const WITHOUT_DEFAULT: &str = "ext_pillar ext_pillar_first master_tops master_tops_first mine_functions mine_interval \
    log_file log_level_logfile key_logfile disable_modules whitelist_modules whitelist_state_modules state_events \
    autosign_grains beacons beacons_dirs loop_interval database database_password_file database_timeout \
    capture capture_ignore rehearse_hosts rehearse_max_mib \
    roster_file roster_defaults roster_dir roster_domain known_hosts_file ssh_binaries ssh_grains ssh_minion_opts \
    ssh_list_nodegroups ssh_max_procs ssh_options ssh_passwd ssh_port ssh_priv ssh_sudo ssh_sudo_user ssh_timeout ssh_user \
    startup_states sls_list top_file schedule jinja_env jinja_sls_env jinja_trim_blocks jinja_lstrip_blocks env_order \
    state_top_saltenv state_queue extension_modules extmod_whitelist extmod_blacklist autoload_dynamic_modules \
    clean_dynamic_modules module_dirs states_dirs grains_dirs utils_dirs render_dirs pillar_dirs top_dirs runner_dirs \
    python_salt python_timeout salt_modules grains_deep_merge pillar_safe_render_error pillar_includes_override_sls";

/// Among shorter names, a neighbour is more often another word.
const SHORTEST: usize = 6;

/// `written` are the names in the files. Call it once all defaults are filled in.
pub(crate) fn warn(reader: &mut Reader, written: &[Value]) {
    // Defaults are added after what is written.
    let defaults: Vec<_> = reader.raw().keys().skip(written.len()).collect();
    let uses_git = written.iter().any(|name| name.as_str().is_some_and(|name| name.starts_with("git")));
    let of_git = if uses_git { git::setting_names() } else { Vec::new() };
    let others = [WITHOUT_DEFAULT, sources::NAMES].into_iter().flat_map(str::split_whitespace);
    let others = others.chain(unsupported::names()).chain(of_git.iter().map(String::as_str));
    let known =
        std::cell::LazyCell::new(|| defaults.iter().filter_map(Value::as_str).chain(others).collect::<Vec<_>>());
    for name in written.iter().filter_map(Value::as_str).filter(|name| name.len() >= SHORTEST) {
        let meant = known.iter().find(|known| text::is_one_slip_apart(name, known));
        if let Some(meant) = meant.filter(|_| !known.contains(&name)) {
            reader.warn(name, &format!("is not one that zester knows: did you mean `{meant}`?"));
        }
    }
}
