//! A server's own data: Debian's clusters, and a plain data directory.
//!
//! Making or dropping one is not revertible, since only a stopped server's data can be moved or saved.

use std::path::{Path, PathBuf};

use zester_host::process::{Command, which};
use zester_state::Mode;
use zester_state::prelude::*;

use super::facts::EXISTS;
use super::server::program;

/// Debian's clusters, as `VERSION/NAME`.
#[function("postgres.cluster_list")]
fn cluster_list(
    cx: &Context,
    /// Give each one's port, status, user, data directory and log too.
    #[param(default)]
    verbose: bool,
) -> Result<Value> {
    let (listed, clusters) =
        (cx.host.ask(&Command::new("pg_lsclusters").arg("--no-header").only_reading())?, Dict::new());
    for line in listed.checked()?.stdout.text().lines() {
        if let [version, name, port, status, user, datadir, log, ..] = line.split_whitespace().collect::<Vec<_>>()[..] {
            let port = port.parse::<u16>().ok().map(i64::from);
            let details =
                dict! { "port" => port, "status" => status, "user" => user, "datadir" => datadir, "log" => log };
            clusters.insert(format!("{version}/{name}"), details);
        }
    }
    Ok(if verbose { clusters.into() } else { clusters.iter().map(|(name, _)| name).collect() })
}

/// Whether one of Debian's clusters exists.
#[function("postgres.cluster_exists")]
fn cluster_exists(cx: &Context, version: String, #[param(default = "main")] name: String) -> Result<bool> {
    Ok(cluster_list(cx, true)?.get(&format!("{version}/{name}")).is_some())
}

/// Whether a directory holds a server's data.
#[function("postgres.datadir_exists")]
fn datadir_exists(cx: &Context, name: PathBuf) -> Result<bool> {
    Ok(cx.host.stat(name.join("PG_VERSION"))?.is_some() && cx.host.stat(name.join("postgresql.conf"))?.is_some())
}

fn cluster(cx: &Context, title: &str) -> Result<Option<Value>> {
    if cx.mode() == Mode::Test && which("pg_lsclusters").is_none() {
        cx.warn("This fails unless postgresql-common is installed by then");
        return Ok(None);
    }
    Ok(cluster_list(cx, true)?.get(title))
}

fn options<const COUNT: usize>(options: [(&str, Option<String>); COUNT]) -> impl Iterator<Item = String> {
    options.into_iter().filter_map(|(name, value)| Some(format!("--{name}={}", value?)))
}

fn run(host: Writer, command: Command, what: &str) -> Result<()> {
    host.not_revertible(what)?;
    Ok(host.run(&command.cwd("/"))?.checked().map(drop)?)
}

/// Keeps one of Debian's clusters. Creating it is not revertible.
#[derive(Params)]
pub struct Present {
    /// The cluster's name.
    name: String,
    /// PostgreSQL's major version.
    version: String,
    /// Its port.
    port: Option<u16>,
    /// Its character set.
    encoding: Option<String>,
    /// Its locale.
    locale: Option<String>,
    /// Its data directory.
    datadir: Option<String>,
    /// The owner's group may read its files.
    #[param(default)]
    allow_group_access: bool,
    /// Its pages have checksums.
    #[param(default)]
    data_checksums: bool,
    /// The size of a segment of its log, in MiB.
    wal_segsize: Option<String>,
}

impl State for Present {
    type Change = String;

    fn check(&self, cx: &Context) -> Result<Check<String>> {
        let title = format!("{}/{}", self.version, self.name);
        let Some(found) = cluster(cx, &title)? else {
            cx.differs(EXISTS, false, true);
            return Ok(Check::differs(title.clone(), format!("Cluster {title} is set to be created"), Dict::new()));
        };
        for (key, wanted) in [("port", self.port.map(|port| port.to_string())), ("datadir", self.datadir.clone())] {
            if wanted.is_some() && cx.differs(key, found.get(key).map(|is| is.to_string()), wanted) {
                fail!("Cluster {title} has wrong parameters which couldn't be changed on fly. Its {key} differs.");
            }
        }
        Ok(Check::holds(format!("Cluster {title} is already present")))
    }

    fn apply(&self, title: String, _: &Context, host: Writer) -> Result<Report> {
        let own = [
            ("port", self.port.map(|port| port.to_string())),
            ("locale", self.locale.clone()),
            ("encoding", self.encoding.clone()),
            ("datadir", self.datadir.clone()),
        ];
        let command = Command::new("pg_createcluster").args(options(own)).args(["--", &self.version, &self.name]);
        let command = command.args(self.allow_group_access.then_some("--allow-group-access"));
        let command = command.args(self.data_checksums.then_some("--data-checksums"));
        let command = command.args(options([("wal-segsize", self.wal_segsize.clone())]));
        run(host, command, &format!("the new PostgreSQL cluster {title}"))?;
        Ok(Report::new(format!("The cluster {title} has been created"), dict! { title => "Present" }))
    }
}

/// Stops one of Debian's clusters and deletes its data, which is not revertible.
#[derive(Params)]
pub struct Absent {
    /// The cluster's name.
    name: String,
    /// PostgreSQL's major version.
    version: String,
}

impl State for Absent {
    type Change = String;

    fn check(&self, cx: &Context) -> Result<Check<String>> {
        let title = format!("{}/{}", self.version, self.name);
        Ok(match cx.differs(EXISTS, cluster(cx, &title)?.is_some(), false) {
            true => Check::differs(title.clone(), format!("Cluster {title} is set to be removed"), Dict::new()),
            false => Check::holds(format!("Cluster {title} is not present, so it cannot be removed")),
        })
    }

    fn apply(&self, title: String, _: &Context, host: Writer) -> Result<Report> {
        let command = Command::new("pg_dropcluster").args(["--stop", "--", &self.version, &self.name]);
        run(host, command, &format!("the drop of the PostgreSQL cluster {title}"))?;
        Ok(Report::new(format!("Cluster {title} has been removed"), dict! { &self.name => "Absent" }))
    }
}

/// Keeps a data directory, through `initdb`. Creating it is not revertible.
#[derive(Params)]
pub struct Initialized {
    /// The directory.
    name: PathBuf,
    /// The superuser's name.
    user: Option<String>,
    /// The superuser's password.
    #[param(secret)]
    password: Option<String>,
    /// How clients sign in.
    #[param(default = "password")]
    auth: String,
    /// The character set.
    #[param(default = "UTF8")]
    encoding: String,
    /// The locale.
    locale: Option<String>,
    /// The account that runs `initdb`.
    #[param(default = "postgres")]
    runas: String,
    /// The directory of the write-ahead log.
    waldir: Option<String>,
    /// The pages have checksums.
    #[param(default)]
    checksums: bool,
}

impl State for Initialized {
    type Change = ();

    fn check(&self, cx: &Context) -> Result<Check<()>> {
        let start = format!("Postgres data directory {}", self.name.display());
        Ok(match cx.differs(EXISTS, datadir_exists(cx, self.name.clone())?, true) {
            true => Check::differs((), format!("{start} is set to be initialized"), Dict::new())
                .foreseeing([Effect::Tree(self.name.clone())]),
            false => Check::holds(format!("{start} is already present")),
        })
    }

    fn apply(&self, (): (), cx: &Context, host: Writer) -> Result<Report> {
        let Some(initdb) = program(cx, "initdb") else { fail!("initdb is not installed, or not in postgres.bins_dir") };
        let (name, text) = (self.name.display(), |path: &Path| path.to_string_lossy().into_owned());
        let given = [
            ("pgdata", Some(text(&self.name))),
            ("username", self.user.clone()),
            ("auth", Some(self.auth.clone())),
            ("encoding", Some(self.encoding.clone())),
            ("locale", self.locale.clone()),
            ("waldir", self.waldir.clone()),
        ];
        // Another account cannot open our pipe by name, so the password goes through one of its own.
        let script = if self.password.is_some() { r#"cat | "$@" --pwfile=/dev/stdin"# } else { r#"exec "$@""# };
        let command = Command::shell("/bin/sh", script).args(["initdb", &text(&initdb)]).args(options(given));
        let command = command.args(self.checksums.then_some("--data-checksums")).user(Some(&self.runas));
        run(
            host,
            command.stdin(self.password.clone().unwrap_or_default()),
            &format!("the new PostgreSQL data in {name}"),
        )?;
        Ok(Report::new(
            format!("Postgres data directory {name} has been initialized"),
            dict! { &self.name => "Present" },
        ))
    }
}
