//! One entry of the roster, with the settings' defaults filled in.

use std::path::PathBuf;
use std::time::Duration;

use zester_config::MasterSettings;
use zester_value::{Dict, Value, secret, text};

use crate::settings::{get, is_set, own_path};
use crate::{Error, Result};

/// Each key that the setting `ssh_KEY` gives a default.
const WITH_SETTING: &str = "user port passwd priv priv_passwd timeout keepalive keepalive_interval keepalive_count_max \
    sudo sudo_user identities_only remote_port_forwards";
const OTHER_KEYS: &str = "host ssh_options thin_dir cmd_umask set_path ssh_pre_hook ssh_pre_flight ssh_pre_flight_args \
    minion_opts grains mine_functions disable_wipe tty winrm relenv";

/// There is no `Debug`: it holds passwords.
#[derive(Clone)]
pub struct Host {
    pub(crate) id: String,
    pub(crate) address: String,
    pub(crate) user: Option<String>,
    pub(crate) port: Option<u16>,
    pub(crate) password: Option<String>,
    pub(crate) key: Key,
    pub(crate) passphrase: Option<String>,
    pub(crate) timeout: Duration,
    /// As for `ssh -o`, the strongest first.
    pub(crate) options: Vec<String>,
    pub(crate) forwards: Vec<String>,
    /// The user to become.
    pub(crate) sudo: Option<String>,
    /// Where the copy goes, if not in the usual place.
    pub(crate) folder: Option<String>,
    pub(crate) wipes: bool,
    pub(crate) umask: Option<String>,
    pub(crate) path: Option<String>,
    pub(crate) pre_hook: Option<String>,
    pub(crate) pre_flight: Option<(PathBuf, Vec<String>)>,
    pub(crate) minion_opts: Dict,
    pub(crate) grains: Dict,
}

#[derive(Clone)]
pub(crate) enum Key {
    /// Salt's own if there is one, and those that ssh finds.
    Usual,
    /// Only those that ssh finds.
    Agent,
    File(PathBuf),
}

impl Host {
    pub(crate) fn new(id: &str, entry: &Dict, settings: &MasterSettings) -> Result<Self> {
        let raw = &settings.raw;
        let defaults = WITH_SETTING.split_whitespace().filter_map(|key| Some((key, raw.get(&format!("ssh_{key}"))?)));
        let all: Dict = defaults.chain(raw.get("ssh_options").map(|it| ("ssh_options", it))).collect();
        all.extend(entry.iter());
        check_keys(id, entry)?;
        let [password, passphrase] = [get::<String>(&all, "passwd")?, get(&all, "priv_passwd")?];
        [&password, &passphrase].into_iter().flatten().for_each(|text| secret::note_declared(&text.into()));
        let timeout = get(&all, "timeout")?.unwrap_or(Duration::from_secs(60)).max(Duration::from_secs(1));
        let is_random = is_set(raw, "rand_thin_dir")?;
        let folder = get::<String>(&all, "thin_dir")?.map(|folder| format!("{folder}/zester-ssh"));
        let minion_opts = merged(raw, "ssh_minion_opts", &all, "minion_opts")?;
        let mine = merged(raw, "mine_functions", &all, "mine_functions")?;
        minion_opts.extend((!mine.is_empty()).then(|| ("mine_functions".into(), mine.into())));
        Ok(Self {
            id: id.into(),
            address: get(&all, "host")?.unwrap_or_else(|| id.to_owned()).trim_matches(['[', ']']).into(),
            user: if all.contains("user") { get(&all, "user")? } else { Some("root".into()) },
            port: get(&all, "port")?,
            key: match get::<PathBuf>(&all, "priv")? {
                None if is_set(raw, "ssh_use_home_key")? => Key::File(own_path("~/.ssh/id_rsa".into())),
                None => Key::Usual,
                Some(path) if path.as_os_str() == "agent-forwarding" => Key::Agent,
                Some(path) => Key::File(own_path(path)),
            },
            options: options(&all, raw)?,
            forwards: get::<Vec<String>>(&all, "remote_port_forwards")?
                .iter()
                .flatten()
                .flat_map(|list| list.split(',').map(str::to_owned))
                .collect(),
            sudo: is_set(&all, "sudo")?.then_some(get(&all, "sudo_user")?.unwrap_or_else(|| "root".into())),
            folder: folder.or_else(|| is_random.then(|| format!("/var/tmp/.zester-ssh.{:016x}", fastrand::u64(..)))),
            wipes: (is_random || is_set(raw, "ssh_wipe")?) && !is_set(&all, "disable_wipe")?,
            umask: get(&all, "cmd_umask")?.map(octal).transpose()?,
            path: get(&all, "set_path")?,
            pre_hook: get(&all, "ssh_pre_hook")?,
            pre_flight: pre_flight(&all)?,
            grains: merged(raw, "ssh_grains", &all, "grains")?,
            minion_opts,
            password,
            passphrase,
            timeout,
        })
    }

    /// The same host, which may take no longer than this to connect.
    pub(crate) fn within(&self, most: Duration) -> Self {
        Self { timeout: self.timeout.min(most).max(Duration::from_secs(1)), ..self.clone() }
    }
}

fn check_keys(id: &str, entry: &Dict) -> Result<()> {
    if is_set(entry, "winrm")? {
        return Err(Error::Invalid("`winrm` is not supported: zester runs only on Linux".into()));
    }
    if is_set(entry, "tty")? {
        tracing::warn!("{id}: `tty` has no effect, since zester-ssh uses no terminal");
    }
    let known = || WITH_SETTING.split_whitespace().chain(OTHER_KEYS.split_whitespace());
    for key in entry.keys().map(|key| key.to_string()).filter(|key| !known().any(|known| known == key)) {
        let hint = text::nearest(&key, known()).map(|meant| format!(": did you mean `{meant}`?")).unwrap_or_default();
        tracing::warn!("{id}: the roster's `{key}` has no effect{hint}");
    }
    Ok(())
}

/// A mapping of the settings, with the entry's over it.
fn merged(settings: &Dict, setting: &str, entry: &Dict, key: &str) -> Result<Dict> {
    Ok([get::<Dict>(settings, setting)?, get(entry, key)?].into_iter().flatten().flat_map(|it| it.iter()).collect())
}

fn octal(digits: String) -> Result<String> {
    match u32::from_str_radix(&digits, 8) {
        Ok(..=0o777) => Ok(digits),
        _ => Err(Error::Invalid("`cmd_umask` must be octal, as in 027".into())),
    }
}

fn pre_flight(entry: &Dict) -> Result<Option<(PathBuf, Vec<String>)>> {
    const ARGUMENTS: &str = "ssh_pre_flight_args";
    let arguments = match entry.get(ARGUMENTS) {
        Some(Value::Str(line)) => shlex::split(&line)
            .ok_or_else(|| Error::Invalid(format!("`{ARGUMENTS}` has a quote that is not closed")))?,
        _ => get(entry, ARGUMENTS)?.unwrap_or_default(),
    };
    Ok(get(entry, "ssh_pre_flight")?.map(|script| (own_path(script), arguments)))
}

fn options(entry: &Dict, settings: &Dict) -> Result<Vec<String>> {
    // Salt splits an option as a shell would, so rosters quote those that have spaces.
    let unquoted =
        |option: String| shlex::split(&option).filter(|words| words.len() == 1).map_or(option, |it| it.concat());
    let mut options: Vec<_> = get::<Vec<String>>(entry, "ssh_options")?.into_iter().flatten().map(unquoted).collect();
    if get(entry, "keepalive")?.unwrap_or(true) {
        options.push(format!("ServerAliveInterval={}", get(entry, "keepalive_interval")?.unwrap_or(60_u32)));
        options.push(format!("ServerAliveCountMax={}", get(entry, "keepalive_count_max")?.unwrap_or(3_u32)));
    }
    options.extend(is_set(entry, "identities_only")?.then(|| "IdentitiesOnly=yes".into()));
    let forgets_keys = is_set(settings, "no_host_keys")?;
    options.extend((forgets_keys || is_set(settings, "ignore_host_keys")?).then(|| "StrictHostKeyChecking=no".into()));
    let known_hosts = if forgets_keys { Some("/dev/null".to_owned()) } else { get(settings, "known_hosts_file")? };
    options.extend(known_hosts.map(|file| format!("UserKnownHostsFile=\"{file}\"")));
    Ok(options)
}
