//! Why a host gave no return, in words that name the cause and the remedy.

use super::Finished;
use crate::protocol::MARK;

/// ssh's status for a failure of its own.
const SSH_FAILED: i32 = 255;
const MOST_LINES_QUOTED: usize = 6;
const ELSEWHERE: &str = "Set `thin_dir` in the roster to another folder";

/// The text in each is what ssh or the host said.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Failure {
    /// Something on the operator's side.
    #[error("{0}")]
    Here(String),
    #[error("{0}")]
    Unreachable(String),
    #[error(
        "The host key needs to be accepted, to auto accept run zester-ssh with the -i flag. Or check it with ssh first."
    )]
    UnknownHostKey,
    #[error("The host key has changed, so this may be another machine. If it is not, remove the old key.\n{0}")]
    ChangedHostKey(String),
    #[error("The login was refused. Check the user, and the key (--priv) or the password (--askpass).\n{0}")]
    LoginRefused(String),
    #[error("The host did not answer within {0} s.")]
    Silent(u64),
    #[error("The login did not start /bin/sh.\n{0}")]
    NoShell(String),
    #[error("sudo wants a password. Give it with --askpass or the roster's `passwd`, or allow NOPASSWD.")]
    SudoWantsPassword,
    #[error("sudo refused the password.")]
    SudoRefusedPassword,
    #[error("sudo refused to run zester.\n{0}")]
    SudoRefused(String),
    #[error("The host lacks `{0}`.")]
    LacksTool(String),
    #[error("There is no build of zester for this host, which is {system}. {remedy}")]
    OtherSystem { system: String, remedy: String },
    #[error("The folder {0} has no room for zester's copy: its disk is full. {ELSEWHERE}, or make room.")]
    Full(String),
    #[error("The folder {0} cannot be written. {ELSEWHERE}.\n{1}")]
    Unwritable(String, String),
    #[error("The folder {0} belongs to another user, or others can write to it. {ELSEWHERE}.")]
    NotPrivate(String),
    #[error("Programs cannot run from {0}: it is mounted noexec. {ELSEWHERE}.")]
    Noexec(String),
    #[error("The copy of zester arrived with the wrong checksum, and was removed.")]
    Damaged,
    #[error("The copy of zester cannot start on this host. {remedy}\n{said}")]
    CannotStart { said: String, remedy: String },
    #[error("zester did not start on the host: {0}")]
    Refused(String),
    #[error("The host got {0}, which is another release than this one. Update the folder of binaries.")]
    OtherRelease(String),
    #[error("{what} failed with status {status}, so nothing else was run.\n{said}")]
    Preparation { what: &'static str, status: i32, said: String },
    #[error("The connection was dropped before the job began.\n{0}")]
    DroppedEarly(String),
    #[error(
        "{cause} during the job, so its outcome is not known. See `state.show_run {jid}` for what it changed.\n{said}"
    )]
    Interrupted { cause: String, jid: String, said: String },
}

impl Failure {
    /// Whether the host may have been changed.
    pub fn may_have_run(&self) -> bool {
        matches!(self, Self::Interrupted { .. })
    }
}

impl Finished {
    /// The end of standard error, without our own lines.
    pub fn last_words(&self) -> String {
        let is_news =
            |line: &&str| !line.is_empty() && !line.starts_with(MARK) && !line.starts_with("Warning: Permanently");
        let lines: Vec<_> = self.stderr.lines().map(str::trim).filter(is_news).collect();
        lines[lines.len().saturating_sub(MOST_LINES_QUOTED)..].join("\n")
    }

    /// Our own lines on standard error, without their mark.
    pub fn words(&self) -> impl Iterator<Item = &str> {
        self.stderr.lines().filter_map(|line| Some(line.split_once(MARK)?.1))
    }

    pub fn has_ssh_failed(&self) -> bool {
        self.status.is_none_or(|status| status == SSH_FAILED)
    }

    /// Why there was no login, if ssh says so.
    pub fn login_failure(&self) -> Option<Failure> {
        let says = |texts: &[&str]| texts.iter().any(|text| self.stderr.contains(text));
        let said = self.last_words();
        Some(match () {
            () if !self.has_ssh_failed() => return None,
            () if says(&["HOST IDENTIFICATION HAS CHANGED"]) => Failure::ChangedHostKey(said),
            () if says(&["Host key verification failed"]) => Failure::UnknownHostKey,
            () if says(&["Permission denied (", "Too many authentication failures"]) => Failure::LoginRefused(said),
            () if says(&[
                "ssh: ",
                "kex_exchange_identification",
                "banner exchange",
                "Unable to negotiate",
                "command-line",
            ]) =>
            {
                Failure::Unreachable(said)
            }
            () => return None,
        })
    }
}
