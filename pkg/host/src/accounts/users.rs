//! Creating, changing and removing users.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use zeroize::Zeroizing;

use super::tool::{Created, LOCAL_FILES_ONLY, creation_outcome, lost_race, require_root};
use super::undo::{Accounts, stored_gecos};
use super::{Ageing, User, defaults};
use crate::files::Attributes;
use crate::process::{Command, Exit};
use crate::{Error, IoContext, Result, Writer};

/// `chage`'s options, in the order of [`Ageing::ALL`].
const AGEING_OPTIONS: [&str; 6] = ["lastday", "mindays", "maxdays", "warndays", "inactive", "expiredate"];
/// `userdel`'s status when the account is gone but its home or its mail is not.
const FILES_REMAIN: Exit = Exit::Code(12);

/// What is to change. The rest stays, or for a new user is the system's default.
#[derive(Clone, Default)]
pub struct UserEdit {
    pub uid: Option<u32>,
    /// Another user may have that uid.
    pub shares_uid: bool,
    pub gid: Option<u32>,
    pub join: Vec<String>,
    pub leave: Vec<String>,
    pub home: Option<String>,
    pub move_home: bool,
    pub shell: Option<String>,
    /// The comma-separated parts of the comment field.
    pub gecos: [Option<String>; 5],
    pub password: Option<PasswordEdit>,
    pub ageing: Vec<(Ageing, i64)>,
}

#[derive(Clone)]
pub enum PasswordEdit {
    /// The whole field.
    Set(Zeroizing<String>),
    Lock,
    Unlock,
}

/// What matters only when an account is created.
#[derive(Default)]
pub struct Creation {
    pub system: bool,
    pub make_home: bool,
    /// The system decides by default.
    pub private_group: Option<bool>,
    pub skip_login_records: bool,
    /// Create it although another identity source has the name.
    pub shadows_foreign: bool,
}

#[derive(Clone, Copy)]
pub struct Removal {
    pub purge: bool,
    pub force: bool,
}

impl UserEdit {
    /// Whether it changes more than memberships.
    pub fn changes_own_record(&self) -> bool {
        self.changes_passwd() || self.password.is_some() || !self.ageing.is_empty()
    }

    fn changes_passwd(&self) -> bool {
        self.uid.or(self.gid).is_some() || self.home.is_some() || self.shell.is_some() || self.changes_gecos()
    }

    pub(super) fn changes_gecos(&self) -> bool {
        self.gecos.iter().any(Option::is_some)
    }

    /// The options that `useradd` and `usermod` have in common. Parts of `gecos` that are not edited keep their bytes.
    fn options(&self, command: Command, gecos: &[u8]) -> Command {
        let mut old = gecos.splitn(self.gecos.len(), |byte| *byte == b',');
        let parts = self.gecos.each_ref().map(|new| {
            let old = old.next().unwrap_or_default();
            new.as_ref().map_or(old, String::as_bytes)
        });
        let mut comment = parts.join(&b',');
        while comment.pop_if(|last| *last == b',').is_some() {}
        let comment = [b"--comment=", comment.as_slice()].concat();
        let command = command.option("uid", self.uid).flag("--non-unique", self.shares_uid && self.uid.is_some());
        let command = command.option("gid", self.gid).option("shell", self.shell.as_ref());
        command.args(self.changes_gecos().then(|| OsStr::from_bytes(&comment)))
    }
}

impl Writer<'_> {
    pub fn add_user(&self, name: &str, creation: &Creation, edit: &UserEdit) -> Result<Created> {
        require_root()?;
        self.require_ageing_options(edit)?;
        let useradd = edit
            .options(Command::new("useradd"), b"")
            .args(LOCAL_FILES_ONLY.iter().filter(|_| creation.shadows_foreign))
            .option("home-dir", edit.home.as_ref())
            .option("groups", Some(self.group_list(&edit.join)?).filter(|groups| !groups.is_empty()))
            .flag("--system", creation.system)
            .flag("--no-log-init", creation.skip_login_records)
            .args(creation.private_group.map(|private| if private { "--user-group" } else { "--no-user-group" }))
            .arg(if creation.make_home { "-m" } else { "-M" })
            .account(name);
        let create = || {
            self.changing_accounts(Accounts::of_new_user(self, name, edit)?, || {
                self.run_tool(&useradd)?;
                self.change_shadow(name, edit)
            })
        };
        let with_spool = || match defaults::makes_mail_spools() && !creation.system {
            true => self.guarding(&[defaults::mail_spool_of(name)], create),
            false => create(),
        };
        let home = || edit.home.as_ref().map_or_else(|| defaults::home_of(name), PathBuf::from);
        let result =
            if creation.make_home { self.creating_tree_unless(home(), lost_race, with_spool) } else { with_spool() };
        creation_outcome(result, || Ok(self.user_named(name)?.is_some()))
    }

    pub fn modify_user(&self, user: &User, edit: &UserEdit) -> Result<()> {
        require_root()?;
        self.require_ageing_options(edit)?;
        let Some(new_home) = edit.home.as_ref().filter(|_| edit.move_home) else {
            return self.guarding_files(user, edit);
        };
        self.make_parents(new_home, Attributes::default())?;
        if edit.uid.or(edit.gid).is_none() {
            return self.usermod(user, edit);
        }
        // The owners of a home can be recorded only while it stays in one place.
        self.usermod(user, &UserEdit { home: edit.home.clone(), move_home: true, ..UserEdit::default() })?;
        let moved = User { home: new_home.clone(), ..user.clone() };
        self.guarding_files(&moved, &UserEdit { home: None, move_home: false, ..edit.clone() })
    }

    /// `usermod` hands the home and the mail spool over to a new uid or gid.
    fn guarding_files(&self, user: &User, edit: &UserEdit) -> Result<()> {
        let (home, spool) = (Path::new(edit.home.as_ref().unwrap_or(&user.home)), defaults::mail_spool_of(&user.name));
        let with_spool = || match edit.uid.is_some() && spool.exists() {
            true => self.guarding_ownership(&spool, || self.usermod(user, edit)),
            false => self.usermod(user, edit),
        };
        let is_rewritten = edit.uid.or(edit.gid).is_some() && home.is_dir() && home.parent().is_some();
        if is_rewritten { self.guarding_ownership(home, with_spool) } else { with_spool() }
    }

    fn usermod(&self, user: &User, edit: &UserEdit) -> Result<()> {
        let gecos = if edit.changes_gecos() { stored_gecos(&user.name)? } else { Vec::new() };
        let usermod = edit
            .options(Command::new("usermod"), &gecos)
            .option("home", edit.home.as_ref())
            .flag("--move-home", edit.move_home)
            .flag("--lock", matches!(edit.password, Some(PasswordEdit::Lock)))
            .flag("--unlock", matches!(edit.password, Some(PasswordEdit::Unlock)))
            .args(self.membership_options(user, edit)?);
        let has_options = !usermod.args.is_empty();
        if !has_options && !edit.changes_own_record() {
            return Ok(());
        }
        self.changing_accounts(Accounts::of_changed_user(user, edit), || {
            if has_options {
                self.run_tool(&usermod.account(&user.name))?;
            }
            self.change_shadow(&user.name, edit)
        })
    }

    fn membership_options(&self, user: &User, edit: &UserEdit) -> Result<Vec<String>> {
        if edit.leave.is_empty() {
            let joined = self.group_list(&edit.join)?;
            return Ok(if joined.is_empty() { Vec::new() } else { vec!["-a".into(), "-G".into(), joined] });
        }
        let groups = self.local_groups()?;
        let kept = groups.with_member(&user.name).map(|group| &group.name).filter(|name| !edit.leave.contains(name));
        Ok(vec!["-G".into(), self.group_list(kept.chain(&edit.join))?])
    }

    /// The tools read digits as a gid, so a group whose name is all digits goes by its gid.
    fn group_list<'n>(&self, names: impl IntoIterator<Item = &'n String>) -> Result<String> {
        let groups = self.local_groups()?;
        let word = |name: &String| match groups.named(name) {
            Some(group) if name.bytes().all(|byte| byte.is_ascii_digit()) => group.gid.to_string(),
            _ => name.clone(),
        };
        Ok(names.into_iter().map(word).collect::<Vec<_>>().join(","))
    }

    /// shadow 4.20 has dropped the minimum age, and `chage` runs only after the other tools have made their changes.
    fn require_ageing_options(&self, edit: &UserEdit) -> Result<()> {
        if edit.ageing.iter().all(|(field, _)| *field != Ageing::Minimum) {
            return Ok(());
        }
        let help = self.ask(&Command::new("chage").arg("--help").only_reading())?.stdout.text();
        if help.contains("--maxdays") && !help.contains("--mindays") {
            return Err(Error::Refused("'mindays' cannot be set, since this host's chage has no --mindays".into()));
        }
        Ok(())
    }

    fn change_shadow(&self, name: &str, edit: &UserEdit) -> Result<()> {
        if let Some(PasswordEdit::Set(hash)) = &edit.password {
            let chpasswd = Command::new("chpasswd").arg("-e").stdin([name, ":", hash, "\n"].concat());
            self.run_tool(&chpasswd).map_err(|mut error| {
                if let (Error::Tool { output, .. }, false) = (&mut error, hash.is_empty()) {
                    *output = output.replace(hash.as_str(), "[hash]");
                }
                error
            })?;
        }
        if edit.ageing.is_empty() {
            return Ok(());
        }
        let options = edit.ageing.iter().map(|(field, days)| format!("--{}={days}", AGEING_OPTIONS[*field as usize]));
        self.run_tool(&Command::new("chage").args(options).account(name))
    }

    /// Gives the reasons for whatever a purge left.
    pub fn delete_user(&self, user: &User, removal: Removal) -> Result<Vec<String>> {
        require_root()?;
        let userdel = |with_files| {
            let userdel = Command::new("userdel").flag("-r", with_files).flag("-f", removal.force).account(&user.name);
            self.changing_accounts(Accounts::of_removed_user(user)?, || self.run_tool(&userdel))
        };
        if !removal.purge {
            return userdel(false).map(|()| Vec::new());
        }
        let (home, spool) = (PathBuf::from(&user.home), defaults::mail_spool_of(&user.name));
        let is_theirs = |uid| uid == user.uid || removal.force;
        let home_stays = self.reason_to_keep(user, is_theirs)?;
        let spool_goes = self.lstat(&spool)?.is_some_and(|found| !found.is_dir() && is_theirs(found.uid));
        let home_goes = home_stays.is_none() && self.lstat(&home)?.is_some();
        let doomed: Vec<_> = home_goes.then_some(&home).into_iter().chain(spool_goes.then_some(&spool)).collect();
        let purge = || {
            match userdel(home_goes) {
                Err(Error::Tool { exit: FILES_REMAIN, .. }) if self.lstat(&home)?.is_none() => {}
                deleted => deleted?,
            }
            match spool_goes && self.lstat(&spool)?.is_some() {
                true => std::fs::remove_file(&spool).on("remove", &spool),
                false => Ok(()),
            }
        };
        if doomed.is_empty() { purge() } else { self.guarding(&doomed, purge) }?;
        let home_stays = home_stays.map(|reason| format!("The home {} is kept: {reason}.", user.home));
        let spool_stays = self.lstat(&spool)?.map(|_| format!("{} is kept: it is not the user's.", spool.display()));
        Ok(home_stays.into_iter().chain(spool_stays).collect())
    }

    fn reason_to_keep(&self, user: &User, is_theirs: impl Fn(u32) -> bool) -> Result<Option<String>> {
        let Some(found) = self.lstat(&user.home)? else { return Ok(None) };
        if !found.is_dir() || !user.home.starts_with('/') {
            return Ok(Some("it is not a directory".into()));
        }
        if !is_theirs(found.uid) {
            return Ok(Some("it belongs to someone else, and `force` is not set".into()));
        }
        let (home, users) = (Path::new(&user.home).canonicalize().on("resolve", &user.home)?, self.local_users()?);
        let lives_there = |other: &&User| Path::new(&other.home).canonicalize().is_ok_and(|it| it.starts_with(&home));
        let other = users.iter().filter(|other| other.name != user.name).find(lives_there);
        Ok(other.map(|other| format!("it holds the home of {}", other.name)))
    }
}
