//! `zester-cp`: copies files to minions, in the arguments of jobs.

mod sources;

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::write::GzEncoder;
use sources::{Item, unreadable};
use zester_config::{MasterSettings, Setting};
use zester_fleet::{Answer, Follower, Patience};
use zester_value::{Dict, Value, argument, dict, file};
use zester_wire::{Call, MinionId, Targeting};

use crate::common::{CommonFlags, Failure};
use crate::login::LoginFlags;
use crate::zester::arguments::{TargetKind, seconds};

/// A job has 32 MiB for everything.
const MOST_AT_ONCE: u64 = 24 << 20;
const USUAL_CHUNK: u64 = 512 << 10;

/// Copy files to the minions that TARGET matches
#[derive(Debug, clap::Parser)]
#[command(name = "zester-cp", version, mut_arg("compound", |flag| flag.short(None)), after_help = WARNING)]
pub struct Cli {
    /// Which minions: a glob on their ids, unless a target option says otherwise
    target: String,
    /// The files, or with --chunked also folders
    #[arg(required = true, value_name = "SOURCE")]
    sources: Vec<PathBuf>,
    /// The file or the folder on the minions
    dest: String,
    /// Send in pieces: for large files and for folders, with their modes, making the folders that are missing
    #[arg(short = 'C', long)]
    chunked: bool,
    /// With --chunked, do not compress the pieces
    #[arg(short, long)]
    no_compression: bool,
    /// How long to wait before asking silent minions whether they are still working [default: 5]
    #[arg(short, long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
    /// What separates the keys in a grain or pillar target
    #[arg(long, default_value = ":")]
    delimiter: String,
    #[command(flatten)]
    common: CommonFlags,
    #[command(flatten)]
    login: LoginFlags,
    #[command(flatten)]
    kind: TargetKind,
    #[command(flatten)]
    output: zester_output::Flags,
}

const WARNING: &str = "Every accepted minion can read what is sent, whatever the target. Put secrets in pillar.";

pub fn run(cli: Cli) -> Result<ExitCode, Failure> {
    let settings = MasterSettings::load_for_operator(cli.common.config_dir.as_deref())?;
    cli.common.start_logging(&settings.log, &[])?;
    let printer = cli.output.printer(&settings.raw)?;
    if !cli.dest.starts_with('/') {
        return Err(format!("the destination {} is not an absolute path", cli.dest).into());
    }
    let patience =
        Patience { timeout: cli.timeout.unwrap_or(settings.timeout), gather_timeout: settings.gather_job_timeout };
    let (connect, target) = (
        || cli.login.connect(&settings).map(|operator| Follower::new(operator, patience)),
        cli.kind.targeting(&cli.target, &cli.delimiter),
    );
    let results = if cli.chunked {
        let items = sources::list(&cli.sources, &cli.dest)?;
        let size = settings.raw.get("salt_cp_chunk_size").as_ref().and_then(u64::parse).unwrap_or(USUAL_CHUNK);
        let (chunk_size, compresses) = (size.clamp(1, MOST_AT_ONCE / 2), !cli.no_compression);
        let mut transfer = Transfer { follower: connect()?, target, chunk_size, compresses, results: BTreeMap::new() };
        items.iter().try_for_each(|item| transfer.copy(item))?;
        transfer.results.into_iter().collect()
    } else {
        let call = Call::new(
            "cp.recv",
            argument::join(Vec::new(), &dict! { "files" => whole(&cli.sources)?, "dest" => &cli.dest }),
        );
        connect()?
            .poll(target, call, &mut ())?
            .into_iter()
            .map(|(minion, answer)| (minion.to_string(), told(answer)))
            .collect::<Dict>()
    };
    let is_copied =
        |files: Value| files.as_dict().is_some_and(|files| files.values().all(|it| it.as_bool() == Some(true)));
    let has_failed = !results.values().all(is_copied);
    printer.print(&results.into(), Default::default(), has_failed)?;
    Ok(u8::from(has_failed).into())
}

/// The contents, by path.
fn whole(sources: &[PathBuf]) -> Result<Dict, String> {
    let (files, mut size) = (Dict::new(), 0);
    for source in sources {
        size += source.metadata().map_err(unreadable(source))?.len();
        if source.is_dir() || size > MOST_AT_ONCE {
            return Err(format!(
                "{} needs --chunked, as do folders and more than {} MiB",
                source.display(),
                MOST_AT_ONCE >> 20
            ));
        }
        let bytes = file::read(source, MOST_AT_ONCE).map_err(unreadable(source))?;
        files.insert(
            source,
            String::from_utf8(bytes).map_or_else(|binary| Value::bytes(binary.into_bytes()), Value::from),
        );
    }
    Ok(files)
}

fn told(answer: Answer) -> Value {
    match answer {
        Answer::Returned(returned) => returned.value,
        Answer::NotConnected => "Minion did not return. [Not connected]".into(),
        Answer::Unknown => "Minion did not return. [No accepted key has this name]".into(),
        _ => "Minion did not return. [No response]".into(),
    }
}

struct Transfer {
    follower: Follower,
    target: Targeting,
    chunk_size: u64,
    compresses: bool,
    /// By minion and path: true, or why not.
    results: BTreeMap<String, Dict>,
}

impl Transfer {
    /// A minion that has missed a piece gets no further one, which Salt's would add all the same.
    fn copy(&mut self, item: &Item) -> Result<(), Failure> {
        let Some(mode) = item.mode else {
            return self.send(self.target.clone(), item, dict! { "chunk" => Value::None }).map(drop);
        };
        let (file, mut target) = (file::open(&item.source).map_err(unreadable(&item.source))?, self.target.clone());
        for index in 0.. {
            let mut piece = Vec::new();
            (&file).take(self.chunk_size).read_to_end(&mut piece).map_err(unreadable(&item.source))?;
            if piece.is_empty() && index > 0 {
                break;
            }
            let chunk = BASE64_STANDARD.encode(if self.compresses { compressed(&piece)? } else { piece });
            let fields =
                dict! { "chunk" => chunk, "append" => index > 0, "compressed" => self.compresses, "mode" => mode };
            match &self.send(target, item, fields)?[..] {
                [] => break,
                in_step => target = Targeting::list(in_step),
            }
        }
        Ok(())
    }

    /// Gives the minions that took it.
    fn send(&mut self, target: Targeting, item: &Item, fields: Dict) -> Result<Vec<MinionId>, Failure> {
        fields.insert("dest", &item.dest);
        let call = Call::new("cp.recv_chunked", argument::join(Vec::new(), &fields));
        let mut takers = Vec::new();
        for (minion, answer) in self.follower.poll(target, call, &mut ())? {
            let result = told(answer);
            takers.extend((result.as_bool() == Some(true)).then(|| minion.clone()));
            self.results.entry(minion.to_string()).or_default().insert(&item.dest, result);
        }
        Ok(takers)
    }
}

fn compressed(piece: &[u8]) -> std::io::Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(piece).and_then(|()| encoder.finish())
}
