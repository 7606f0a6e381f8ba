//! salt-ssh's flags. Most stand for a setting, and override it.

use std::path::PathBuf;

use zester_engine::Call;
use zester_output::Flags;
use zester_ssh::Task;
use zester_value::{Dict, Value, argument, dict};
use zester_wire::Jid;

use crate::common::{CommonFlags, Failure, rehearsal_of};

const EXAMPLES: &str = "\
Examples:
  zester-ssh root@web1 user.present deploy uid=1500
  zester-ssh --sudo --file-root states ana@web1 state.apply site
  zester-ssh 'web*' state.revert
  zester-ssh -r '*' uptime";

/// Run a function, or a state, on hosts that have only an SSH server
#[derive(clap::Parser)]
#[command(name = "zester-ssh", version, after_help = EXAMPLES)]
pub struct Cli {
    /// Which hosts: a glob on the roster's ids, or [USER@]HOST
    #[arg(required_unless_present = "hosts")]
    pub target: Option<String>,
    /// An execution function such as test.ping, or a state function such as user.present
    #[arg(required_unless_present = "hosts")]
    function: Option<String>,
    /// Its arguments: values, or name=value
    #[arg(value_name = "ARG", allow_negative_numbers = true)]
    words: Vec<String>,

    /// Run a shell command in place of a function. Nothing is copied to the host
    #[arg(short, long, visible_alias = "raw")]
    raw_shell: bool,
    /// Print all returns together at the end
    #[arg(short = 's', long = "static")]
    all_at_once: bool,
    /// Print the job id first
    #[arg(short, long)]
    verbose: bool,
    /// Use this job id
    #[arg(long)]
    pub jid: Option<Jid>,
    /// Keep these keyword arguments as text
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    no_parse: Vec<String>,
    /// How many hosts at a time [default: 25]
    #[arg(long, value_name = "N")]
    max_procs: Option<u32>,
    /// The file with defaults for these flags [default: ./Saltfile, else ~/.salt/Saltfile]
    #[arg(long, value_name = "FILE")]
    saltfile: Option<PathBuf>,
    #[command(flatten)]
    pub common: CommonFlags,
    #[command(flatten)]
    runs: Runs,
    /// List the roster's hosts, and run nothing
    #[arg(short = 'H', long, help_heading = "Target")]
    pub hosts: bool,
    #[command(flatten)]
    roster: RosterFlags,
    #[command(flatten)]
    pub kind: TargetKind,
    #[command(flatten)]
    login: Login,
    #[command(flatten)]
    copy: CopyFlags,
    #[command(flatten)]
    needless: Needless,
    #[command(flatten)]
    pub output: Flags,
}

#[derive(clap::Args)]
#[command(next_help_heading = "State runs")]
struct Runs {
    /// The folder with the states
    #[arg(long, value_name = "DIR")]
    file_root: Vec<PathBuf>,
    /// The folder with the pillar
    #[arg(long, value_name = "DIR")]
    pillar_root: Vec<PathBuf>,
    /// Only show what would change: test=True
    #[arg(long, conflicts_with = "raw_shell")]
    test: bool,
    /// Really run the states, on a throwaway view of each host: state.rehearse
    #[arg(long, conflicts_with = "raw_shell")]
    rehearse: bool,
    /// Use the strict rules for accounts: strict=True
    #[arg(long, conflicts_with = "raw_shell")]
    strict: bool,
    /// Undo the run on each host where it fails: revert_on_fail=True
    #[arg(long, conflicts_with = "raw_shell")]
    revert_on_fail: bool,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Target")]
struct RosterFlags {
    /// The kind of roster: flat, dir, sshconfig or sshknownhosts [default: flat]
    #[arg(long, value_name = "KIND")]
    roster: Option<String>,
    /// The flat roster [default: roster, in the folder with the settings]
    #[arg(long, value_name = "FILE")]
    roster_file: Option<PathBuf>,
    /// Add the host to the roster if it is not there, without its password
    #[arg(long)]
    update_roster: bool,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Target")]
#[group(multiple = false)]
pub struct TargetKind {
    /// TARGET is a regular expression
    #[arg(short = 'E', long)]
    pcre: bool,
    /// TARGET is a list of ids
    #[arg(short = 'L', long)]
    list: bool,
    /// TARGET is a group in ssh_list_nodegroups
    #[arg(short = 'N', long)]
    nodegroup: bool,
    #[arg(short = 'G', long, hide = true)]
    grain: bool,
    #[arg(short = 'P', long, hide = true)]
    grain_pcre: bool,
    #[arg(short = 'R', long, hide = true)]
    range: bool,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Logging in, where the roster does not say")]
struct Login {
    /// The user to log in as [default: root]
    #[arg(long)]
    user: Option<String>,
    /// The port of the SSH server
    #[arg(long)]
    port: Option<u16>,
    /// The private key
    #[arg(long = "priv", value_name = "FILE")]
    key: Option<PathBuf>,
    /// The private key's passphrase
    #[arg(long, value_name = "TEXT")]
    priv_passwd: Option<String>,
    /// The password, for the login and for sudo
    #[arg(long, value_name = "TEXT")]
    passwd: Option<String>,
    /// Ask for the password
    #[arg(long)]
    askpass: bool,
    /// Run the job through sudo
    #[arg(long)]
    sudo: bool,
    /// First add the key to the login's authorized_keys
    #[arg(long)]
    key_deploy: bool,
    /// Offer no key but those that are named
    #[arg(long)]
    identities_only: bool,
    /// Accept host keys that are not known, and remember them
    #[arg(short, long)]
    ignore_host_keys: bool,
    /// Neither check host keys nor remember them
    #[arg(long)]
    no_host_keys: bool,
    /// An option for ssh, as for its -o
    #[arg(long, value_name = "OPTION")]
    ssh_option: Vec<String>,
    /// Ports to forward, as for ssh -R, separated by commas
    #[arg(long, value_name = "FORWARDS")]
    remote_port_forwards: Option<String>,
    /// Send no probes on a quiet connection
    #[arg(long)]
    disable_keepalive: bool,
    /// The time between probes [default: 60]
    #[arg(long, value_name = "SECONDS")]
    keepalive_interval: Option<u32>,
    /// How many may go unanswered [default: 3]
    #[arg(long, value_name = "N")]
    keepalive_count_max: Option<u32>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "The copy on the host")]
struct CopyFlags {
    /// The folder with builds for other hosts, as DIR/aarch64/zester-call [default: binaries, beside the settings]
    #[arg(long, value_name = "DIR")]
    binaries: Option<PathBuf>,
    /// Remove the copy afterwards. The journal stays
    #[arg(short, long)]
    wipe: bool,
    /// Put it in a folder with a random name, and remove that afterwards
    #[arg(short = 'W', long)]
    rand_thin_dir: bool,
    /// Copy it again, even if it is there
    #[arg(short = 't', long, alias = "thin")]
    regen_thin: bool,
    /// Run the roster's ssh_pre_flight script, even if it has run before
    #[arg(long)]
    pre_flight: bool,
}

/// These tune salt-ssh's bundles and caches, of which there are none.
#[derive(clap::Args)]
struct Needless {
    #[arg(long = "refresh", hide = true, overrides_with = "switch")]
    #[arg(aliases = ["refresh-cache", "relenv", "thin-exclude-saltexts", "hard-crash"])]
    switch: bool,
    #[arg(long = "extra-filerefs", hide = true, aliases = ["python2-bin", "python3-bin"])]
    values: Vec<String>,
    #[arg(long, hide = true, alias = "min-extra-modules")]
    thin_extra_modules: Vec<String>,
}

fn given(value: &Option<impl Clone + Into<Value>>) -> Option<Value> {
    value.clone().map(Into::into)
}

fn roots(folders: &[PathBuf]) -> Result<Option<Value>, Failure> {
    let absolute =
        |folder: &PathBuf| folder.canonicalize().map_err(|cause| format!("cannot use {}: {cause}", folder.display()));
    let folders = folders.iter().map(absolute).collect::<Result<Vec<_>, _>>()?;
    Ok((!folders.is_empty()).then(|| dict! { "base" => folders }.into()))
}

impl Cli {
    pub fn typed_secrets(&self) -> impl Iterator<Item = &str> {
        [&self.login.passwd, &self.login.priv_passwd].into_iter().flatten().map(String::as_str)
    }

    /// The Saltfile's options with the flags over them.
    pub fn options(&self) -> Result<Dict, Failure> {
        let (Self { login, copy, roster, .. }, options) = (self, zester_ssh::saltfile(self.saltfile.clone())?);
        let asked =
            login.askpass || (login.passwd.is_none() && options.get("ssh_askpass").is_some_and(|it| it.is_true()));
        let password = asked.then(|| rpassword::prompt_password("Password: ")).transpose();
        let password = password.map_err(|cause| format!("--askpass needs a terminal: {cause}"))?;
        let switches = [
            ("raw_shell", self.raw_shell),
            ("static", self.all_at_once),
            ("verbose", self.verbose),
            ("ssh_update_roster", roster.update_roster),
            ("ssh_sudo", login.sudo),
            ("ssh_key_deploy", login.key_deploy),
            ("ssh_identities_only", login.identities_only),
            ("ignore_host_keys", login.ignore_host_keys),
            ("no_host_keys", login.no_host_keys),
            ("ssh_wipe", copy.wipe),
            ("rand_thin_dir", copy.rand_thin_dir),
            ("regen_thin", copy.regen_thin),
            ("ssh_run_pre_flight", copy.pre_flight),
            ("thin_extra_mods", !self.needless.thin_extra_modules.is_empty()),
        ];
        let values = [
            ("log_level", given(&self.common.log_level)),
            ("file_roots", roots(&self.runs.file_root)?),
            ("pillar_roots", roots(&self.runs.pillar_root)?),
            ("ssh_max_procs", given(&self.max_procs)),
            ("roster", given(&roster.roster)),
            ("roster_file", given(&roster.roster_file)),
            ("ssh_user", given(&login.user)),
            ("ssh_port", given(&login.port)),
            ("ssh_priv", given(&login.key)),
            ("ssh_priv_passwd", given(&login.priv_passwd)),
            ("ssh_passwd", given(&password).or(given(&login.passwd))),
            ("ssh_options", Some(Value::from(login.ssh_option.clone())).filter(Value::is_true)),
            ("ssh_remote_port_forwards", given(&login.remote_port_forwards)),
            ("ssh_keepalive", login.disable_keepalive.then(|| false.into())),
            ("ssh_keepalive_interval", given(&login.keepalive_interval)),
            ("ssh_keepalive_count_max", given(&login.keepalive_count_max)),
            ("ssh_binaries", given(&copy.binaries)),
        ];
        let switches = switches.into_iter().map(|(name, is_set)| (name, is_set.then(|| true.into())));
        options.extend(switches.chain(values).filter_map(|(name, value)| Some((name.into(), value?))));
        Ok(options)
    }

    pub fn task(&self, is_raw: bool) -> Result<Task, Failure> {
        let (function, Runs { test, rehearse, strict, revert_on_fail, .. }) = (self.function.clone(), &self.runs);
        if is_raw && (*test || *rehearse) {
            return Err("a raw command cannot be previewed or rehearsed".into());
        } else if is_raw {
            return Ok(Task::Raw(function.iter().chain(&self.words).cloned().collect::<Vec<_>>().join(" ")));
        }
        let (args, kwargs) = argument::split(self.words.iter().map(Into::into).collect());
        let as_text = self.words.iter().filter_map(|word| argument::keyword(word));
        let as_text = as_text.filter(|(name, _)| self.no_parse.iter().any(|kept| kept == name));
        kwargs.extend(as_text.map(|(name, text)| (name.into(), text.into())));
        let mut call = Call { function: function.unwrap_or_default(), args, kwargs }.spelt_out();
        let is_run = call.function.starts_with("state.") || call.function.starts_with("recipe.");
        for (name, _) in
            [("test", test), ("strict", strict), ("revert_on_fail", revert_on_fail)].iter().filter(|it| *it.1)
        {
            // Another function could swallow the argument, and act.
            if !is_run {
                return Err(format!("--{} is for states, and not {}", name.replace('_', "-"), call.function).into());
            }
            call.kwargs.insert(*name, true);
        }
        if *rehearse {
            call.function = rehearsal_of(&call.function)?.to_owned();
        }
        Ok(Task::Call(call))
    }
}

impl TargetKind {
    /// The expression, and its `tgt_type`.
    pub fn of(&self, target: &str) -> (Value, &'static str) {
        let Self { pcre, list, nodegroup, grain, grain_pcre, range } = *self;
        let kinds =
            [(pcre, "pcre"), (nodegroup, "nodegroup"), (grain, "grain"), (grain_pcre, "grain_pcre"), (range, "range")];
        match list {
            true => (target.split([',', ' ']).filter(|id| !id.is_empty()).collect(), "list"),
            false => (target.into(), kinds.into_iter().find(|(is_chosen, _)| *is_chosen).map_or("glob", |it| it.1)),
        }
    }
}
