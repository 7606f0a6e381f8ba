//! `zester-key`: list, accept, reject and delete the minions' keys.

mod change;
mod show;
mod sign;

use std::path::PathBuf;
use std::process::ExitCode;

use change::Change;
use clap::builder::BoolishValueParser;
use show::Detail;
use zester_config::MasterSettings;
use zester_master::keys::{KeyState, KeyStore};
use zester_output::Printer;
use zester_pattern::glob;
use zester_wire::operator::{Operator, OperatorError};
use zester_wire::{MinionId, crypto};

use crate::common::{CommonFlags, Failure, complain};

/// Manage the keys of the minions
#[derive(Debug, clap::Parser)]
#[command(name = "zester-key", version, mut_arg("log_level", |flag| flag.short(None)))]
pub struct Cli {
    #[command(flatten)]
    action: Action,
    /// With --accept, also match rejected keys; with --reject, accepted ones
    #[arg(long)]
    include_all: bool,
    /// With --reject, also match accepted keys
    #[arg(long)]
    include_accepted: bool,
    /// With --accept, also match rejected keys
    #[arg(long)]
    include_rejected: bool,
    /// With --accept or --reject, also match denied keys, which then replace the id's other key
    #[arg(long)]
    include_denied: bool,
    /// Do not ask before a change
    #[arg(short, long)]
    yes: bool,
    /// Print nothing but errors
    #[arg(short, long)]
    quiet: bool,
    /// Whether removing an accepted key replaces the key that jobs are encrypted with
    #[arg(long, value_name = "BOOL", default_value = "true", action = clap::ArgAction::Set, value_parser = BoolishValueParser::new())]
    rotate_aes_key: bool,
    /// Where --gen-keys writes
    #[arg(long, value_name = "DIR", default_value = ".")]
    gen_keys_dir: PathBuf,
    /// The size in bits for --gen-keys and --auto-create
    #[arg(long, value_name = "BITS", default_value_t = 2048)]
    keysize: u32,
    #[command(flatten)]
    signing: sign::Flags,
    #[command(flatten)]
    common: CommonFlags,
    #[command(flatten)]
    output: zester_output::Flags,
}

#[derive(Debug, clap::Args)]
#[group(multiple = false)]
struct Action {
    /// List the keys in one state: accepted, unaccepted (or pre), rejected, denied or all
    #[arg(short, long, value_name = "STATE")]
    list: Option<String>,
    /// List all keys, which is the default
    #[arg(short = 'L', long)]
    list_all: bool,
    /// Accept the pending keys that match; several globs are separated by commas
    #[arg(short, long, value_name = "GLOB")]
    accept: Option<String>,
    /// Accept all pending keys
    #[arg(short = 'A', long)]
    accept_all: bool,
    /// Reject the pending keys that match
    #[arg(short, long, value_name = "GLOB")]
    reject: Option<String>,
    /// Reject all pending keys
    #[arg(short = 'R', long)]
    reject_all: bool,
    /// Delete the keys that match
    #[arg(short, long, value_name = "GLOB")]
    delete: Option<String>,
    /// Delete all keys
    #[arg(short = 'D', long)]
    delete_all: bool,
    /// Print the public keys that match
    #[arg(short, long, value_name = "GLOB")]
    print: Option<String>,
    /// Print all public keys
    #[arg(short = 'P', long)]
    print_all: bool,
    /// Print the fingerprints of the keys that match, the master's own included
    #[arg(short, long, value_name = "GLOB")]
    finger: Option<String>,
    /// Print all fingerprints
    #[arg(short = 'F', long)]
    finger_all: bool,
    /// Make the key pair NAME.pem and NAME.pub, to give to a minion in advance
    #[arg(long, value_name = "NAME")]
    gen_keys: Option<String>,
    /// Sign the master's public key, for master_use_pubkey_signature
    #[arg(long)]
    gen_signature: bool,
}

/// The keys, and where to print about them.
struct Keys<'a> {
    cli: &'a Cli,
    settings: MasterSettings,
    store: KeyStore,
    printer: Printer,
}

pub fn run(cli: Cli) -> Result<ExitCode, Failure> {
    let action = &cli.action;
    if let Some(name) = &action.gen_keys {
        return generate(name, &cli);
    }
    let settings = MasterSettings::load_for_operator(cli.common.config_dir.as_deref())?;
    cli.common.start_logging(&settings.key_log, &[])?;
    if action.gen_signature {
        return cli.signing.sign(&settings, cli.keysize);
    }
    // Keys that this user cannot see must not pass for no keys.
    if !settings.pki_dir.is_dir()
        && let Err(denied @ OperatorError::NotPermitted(_)) = Operator::connect(&settings.sock_dir)
    {
        return Err(denied.into());
    }
    let keys = Keys {
        cli: &cli,
        store: KeyStore::open(&settings, cli.rotate_aes_key)?,
        printer: cli.output.printer(&settings.raw)?,
        settings,
    };
    let globs = |some: &Option<String>, all: bool| some.clone().or_else(|| all.then(|| "*".into()));
    for (change, globs) in [
        (Change::Accept, globs(&action.accept, action.accept_all)),
        (Change::Reject, globs(&action.reject, action.reject_all)),
        (Change::Delete, globs(&action.delete, action.delete_all)),
    ] {
        if let Some(globs) = globs {
            return keys.change(change, &globs);
        }
    }
    match (globs(&action.print, action.print_all), globs(&action.finger, action.finger_all)) {
        (Some(globs), _) => keys.describe(&globs, Detail::Key),
        (_, Some(globs)) => keys.describe(&globs, Detail::Fingerprint),
        _ => keys.list(action.list.as_deref().unwrap_or("all")),
    }
}

fn generate(name: &str, cli: &Cli) -> Result<ExitCode, Failure> {
    let name: MinionId = name.parse()?;
    let files = ["pem", "pub"].map(|ending| cli.gen_keys_dir.join(format!("{name}.{ending}")));
    if let Some(taken) = files.iter().find(|file| file.exists()) {
        return Err(format!("{} exists already; remove it or choose another name", taken.display()).into());
    }
    crypto::load_or_create_keys(&cli.gen_keys_dir, name.as_str(), cli.keysize)?;
    Ok(ExitCode::SUCCESS)
}

fn matches(globs: &str, name: &str) -> bool {
    globs.split(',').any(|pattern| glob::matches(pattern, name))
}

/// Names each of several globs that matches none of `names`, and gives the exit status.
fn check_each_matches<'a>(globs: &str, names: impl Iterator<Item = &'a str> + Clone) -> ExitCode {
    let is_futile = |glob: &&str| !matches!(*glob, "" | "*") && !names.clone().any(|name| glob::matches(glob, name));
    let futile = globs.split(',').filter(is_futile);
    let count =
        futile.inspect(|glob| complain(&format!("The key glob '{glob}' does not match any such keys."))).count();
    if count == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// A key as it was when the operator was shown it.
struct Key {
    state: KeyState,
    id: MinionId,
    pem: String,
}

impl Keys<'_> {
    fn matching(&self, globs: &str, states: &[KeyState]) -> Result<Vec<Key>, Failure> {
        let mut keys = Vec::new();
        for &state in states {
            let found = self.store.read_all(state, |id| matches(globs, id.as_str()))?;
            keys.extend(found.into_iter().map(|(id, pem)| Key { state, id, pem }));
        }
        Ok(keys)
    }

    fn say(&self, text: &str) -> Result<(), Failure> {
        Ok(if self.cli.quiet { Ok(()) } else { self.printer.write(text) }?)
    }
}
