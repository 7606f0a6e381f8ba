//! The password files of web servers. `htpasswd` makes and verifies the hashes, and the file is edited here.

use std::path::{Path, PathBuf};

use zester_host::files::Attributes;
use zester_host::process::{Command, which};
use zester_kit::edit::{TextFile, close_last_line, require_one_line};
use zester_kit::files::path;
use zester_state::prelude::*;

pub const FAMILY: Family = Family {
    states: &[state::<UserAbsent>("webutil.user_absent"), state::<UserExists>("webutil.user_exists")],
    functions: &[APACHE_USERADD, APACHE_USERDEL, USERADD, USERDEL, VERIFY],
    needs: &[Need { module: "webutil", is_met: |_| which("htpasswd").is_some() }],
    rehearsed: Rehearsed::Yes,
    ..Family::EMPTY
};

/// `htpasswd`'s status for a wrong password, and for no such user.
const NOT_VERIFIED: [i32; 2] = [3, 6];

/// One user of one file.
struct Entry<'a> {
    file: TextFile,
    user: &'a str,
}

fn htpasswd(mode: &str, password: &str) -> Result<Command> {
    require_one_line("The password", password)?;
    Ok(Command::new("htpasswd").arg(mode).arg("--").stdin(format!("{password}\n")))
}

/// Those that say how to hash. The others would have it read or replace something else.
fn hashing(options: &str) -> Result<String> {
    let letters: String = options.chars().filter(|letter| !"bc- ".contains(*letter)).collect();
    if !letters.chars().all(|letter| letter.is_ascii_digit() || "mBCdspr".contains(letter)) {
        fail!("'{options}' are not options of htpasswd that choose a hash, such as B, BC12, m, 5, s, d or p");
    }
    Ok(format!("-ni{letters}"))
}

impl<'a> Entry<'a> {
    fn find(cx: &Context, file: &Path, user: &'a str) -> Result<Self> {
        require_one_line("The user's name", user)?;
        if user.is_empty() || user.contains(':') {
            fail!("The user's name can neither be empty nor hold a colon");
        }
        Ok(Self { file: TextFile::foreseen(cx, file, None)?, user })
    }

    fn is_own(&self, line: &str) -> bool {
        line.strip_prefix(self.user).is_some_and(|rest| rest.starts_with(':'))
    }

    fn exists(&self) -> bool {
        self.file.text.lines().any(|line| self.is_own(line))
    }

    fn accepts(&self, cx: &Context, password: &str) -> Result<bool> {
        if !self.exists() || self.file.stat.is_none() {
            return Ok(false);
        }
        let output = cx.host.ask(&htpasswd("-vi", password)?.arg(&self.file.path).arg(self.user).only_reading())?;
        Ok(!NOT_VERIFIED.contains(&output.retcode()) && output.checked().map(|_| true)?)
    }

    /// Puts `new` in place of the user's lines, or at the end. A new file belongs to `runas`.
    fn write(&self, host: Writer, mut new: Option<String>, runas: Option<&str>) -> Result<()> {
        let lines = self.file.text.split_inclusive('\n');
        let mut text: String =
            lines.filter_map(|it| if self.is_own(it) { new.take() } else { Some(it.into()) }).collect();
        if let Some(line) = new {
            close_last_line(&mut text);
            text += &line;
        }
        let owner = match runas.filter(|_| !self.file.exists).map(|name| (name, host.user_named(name))) {
            Some((name, found)) => {
                Some(found?.ok_or_else(|| Error::new(format_args!("User {name} is not available")))?)
            }
            None => None,
        };
        let (uid, gid) = owner.map(|user| (user.uid, user.gid)).unzip();
        host.hide_diffs();
        self.file.edit(&text)?.map_or(Ok(()), |edit| edit.write(host, Attributes { uid, gid, mode: None }))
    }

    fn set(&self, host: Writer, password: &str, options: &str, runas: Option<&str>) -> Result<String> {
        let line =
            host.ask(&htpasswd(&hashing(options)?, password)?.arg(self.user).only_reading())?.checked()?.stdout.text();
        let Some(line) = line.lines().find(|line| self.is_own(line)) else { fail!("htpasswd gave no entry") };
        self.write(host, Some(format!("{line}\n")), runas)?;
        Ok(format!("{} password for user {}", if self.exists() { "Updating" } else { "Adding" }, self.user))
    }

    fn remove(&self, host: Writer) -> Result<String> {
        if !self.exists() {
            return Ok(format!("User {} not found", self.user));
        }
        self.write(host, None, None).map(|()| format!("Deleting password for user {}", self.user))
    }
}

fn as_command(message: String) -> Dict {
    dict! { "retcode" => 0, "stdout" => "", "stderr" => message }
}

/// Adds a user to a password file, or sets its password.
#[function("webutil.useradd")]
fn useradd(
    cx: &Scope,
    pwfile: PathBuf,
    user: String,
    #[param(secret)] password: String,
    /// `htpasswd`'s letters for the hash, such as `B`.
    #[param(default)]
    opts: String,
    /// Who is to own a new file.
    runas: Option<String>,
) -> Result<Dict> {
    Entry::find(cx, &pwfile, &user)?.set(cx.writer()?, &password, &opts, runas.as_deref()).map(as_command)
}

/// Removes a user from a password file.
#[function("webutil.userdel")]
fn userdel(
    cx: &Scope,
    pwfile: PathBuf,
    user: String,
    #[param(name = "runas")] _runas: Option<String>,
    /// Answer as `cmd.run_all` does.
    #[param(default)]
    all_results: bool,
) -> Result<Value> {
    let entry = Entry::find(cx, &pwfile, &user)?;
    if !entry.file.exists {
        fail!("The specified htpasswd file does not exist");
    }
    let message = entry.remove(cx.writer()?)?;
    Ok(if all_results { as_command(message).into() } else { vec![message].into() })
}

/// Whether a password file has a user with this password.
#[function("webutil.verify", no_effect = "opts runas")]
fn verify(cx: &Context, pwfile: PathBuf, user: String, #[param(secret)] password: String) -> Result<bool> {
    Entry::find(cx, &pwfile, &user)?.accepts(cx, &password)
}

/// As `webutil.useradd`.
#[function("apache.useradd")]
fn apache_useradd(
    cx: &Scope,
    pwfile: PathBuf,
    user: String,
    #[param(secret)] password: String,
    #[param(default)] opts: String,
) -> Result<Dict> {
    useradd(cx, pwfile, user, password, opts, None)
}

/// As `webutil.userdel`.
#[function("apache.userdel")]
fn apache_userdel(cx: &Scope, pwfile: PathBuf, user: String) -> Result<Value> {
    userdel(cx, pwfile, user, None, false)
}

/// Keeps a user in a web server's password file. A new file belongs to `runas`.
#[derive(Params)]
struct UserExists {
    /// The user's name.
    name: String,
    /// Its password.
    #[param(secret)]
    password: String,
    /// The file's absolute path.
    htpasswd_file: String,
    /// `htpasswd`'s letters for the hash, such as `B`.
    #[param(default)]
    options: String,
    /// Set the password on every run.
    #[param(default)]
    force: bool,
    /// Set it if the file has another. Otherwise a user that is there stays as it is.
    #[param(default)]
    update: bool,
    /// Who is to own a new file.
    runas: Option<String>,
}

impl State for UserExists {
    type Change = PathBuf;

    fn review(&self, _: &Context) -> Result<()> {
        require_one_line("The password", &self.password)?;
        hashing(&self.options).map(drop)
    }

    fn check(&self, cx: &Context) -> Result<Check<PathBuf>> {
        self.review(cx)?;
        let path = path::absolute(cx, &self.htpasswd_file)?;
        let entry = Entry::find(cx, &path, &self.name)?;
        let is_due = cx.differs("exists", entry.exists(), true)
            || self.force
            || (self.update && cx.differs("password matches", entry.accepts(cx, &self.password)?, true));
        if !is_due {
            return Ok(Check::holds("User already known"));
        }
        let preview = format!("User '{}' is set to be added to htpasswd file", self.name);
        Ok(Check::differs(path.clone(), preview, dict! { &self.name => true }).foreseeing([Effect::Entry(path)]))
    }

    fn apply(&self, path: PathBuf, cx: &Context, host: Writer) -> Result<Report> {
        let done =
            Entry::find(cx, &path, &self.name)?.set(host, &self.password, &self.options, self.runas.as_deref())?;
        Ok(Report::new(done, dict! { &self.name => true }))
    }
}

/// Keeps a user out of a web server's password file.
#[derive(Params)]
struct UserAbsent {
    /// The user's name.
    name: String,
    /// The file's absolute path.
    htpasswd_file: String,
}

impl State for UserAbsent {
    type Change = PathBuf;

    fn check(&self, cx: &Context) -> Result<Check<PathBuf>> {
        let path = path::absolute(cx, &self.htpasswd_file)?;
        if !cx.differs("exists", Entry::find(cx, &path, &self.name)?.exists(), false) {
            return Ok(Check::holds("User already not in file"));
        }
        let preview = format!("User '{}' is set to be removed from htpasswd file", self.name);
        Ok(Check::differs(path.clone(), preview, dict! { &self.name => true }).foreseeing([Effect::Entry(path)]))
    }

    fn apply(&self, path: PathBuf, cx: &Context, host: Writer) -> Result<Report> {
        Ok(Report::new(Entry::find(cx, &path, &self.name)?.remove(host)?, dict! { &self.name => true }))
    }
}
