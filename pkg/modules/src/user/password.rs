//! The password arguments, and what they make of the stored hash.

use std::cell::OnceCell;

use zeroize::Zeroizing;
use zester_host::accounts::{PasswordEdit, crypt};
use zester_state::prelude::*;

use crate::accounts::arguments::{Flag, Unsettable};
use crate::accounts::findings::Findings;
use crate::accounts::{HIDDEN_HASH, rules};
use crate::secrets::SecretRef;

type Hash = Zeroizing<String>;

/// What `useradd` stores for a new user.
pub const NO_PASSWORD: &str = "!";

const MAX_HASH_LENGTH: usize = 256;

#[derive(Default, Params)]
pub struct Password {
    /// The password's hash, or with `hash_password` the password itself.
    #[param(secret)]
    pub password: Unsettable<SecretText>,
    /// The hash as an encrypted file: `{secret: PATH}`. It makes the state sensitive.
    pub password_hash: Option<SecretRef>,
    /// Hash `password` with SHA-512 crypt, unless the stored hash already matches it.
    #[param(default)]
    pub hash_password: bool,
    /// False sets the password only while the user has none.
    pub enforce_password: Flag,
    /// Let the user log in without a password.
    #[param(default)]
    pub empty_password: bool,
    /// Whether the password is locked.
    pub password_lock: Option<bool>,
    #[param(flatten)]
    decrypted: Decrypted,
}

/// Text that is zeroed when dropped.
pub struct SecretText(pub Hash);

impl FromArg for SecretText {
    fn expected() -> String {
        String::expected()
    }

    fn from_arg(value: &Value) -> Option<Self> {
        String::from_arg(value).map(|text| Self(text.into()))
    }
}

/// The content of `password_hash`, once opened.
#[derive(Default)]
struct Decrypted(OnceCell<Hash>);

impl Params for Decrypted {
    fn signature() -> zester_state::Signature {
        zester_state::Signature::new("", &[], &[], false)
    }

    fn parse(_: &mut zester_state::Arguments) -> Result<Self> {
        Ok(Self::default())
    }
}

impl Password {
    fn declares_hash(&self) -> bool {
        self.password.0.is_some() || self.password_hash.is_some() || self.empty_password
    }

    pub fn is_managed(&self) -> bool {
        self.declares_hash() || self.password_lock.is_some()
    }

    pub fn validate(&self) -> Result<()> {
        if self.password_hash.is_some() && (self.password.0.is_some() || self.hash_password || self.empty_password) {
            return Err(Error::public("'password_hash' excludes 'password', 'hash_password' and 'empty_password'"));
        }
        match &self.password.0 {
            Some(SecretText(hash)) if !self.hash_password => rules::field("password", hash),
            _ => Ok(()),
        }
    }

    /// Decrypts `password_hash`. It comes before any comparison, so that a missing key is never "no change".
    pub fn open_secret(&self, cx: &Context) -> Result<()> {
        let Some(secret) = self.password_hash.as_ref().filter(|_| self.decrypted.0.get().is_none()) else {
            return Ok(());
        };
        if !zester_host::accounts::is_root() {
            return Err(Error::public("'password_hash' needs root, since only root can read /etc/shadow"));
        }
        let content = secret.open(cx)?;
        let hash = accepted_hash(&content).ok_or_else(|| {
            Error::public("The secret of 'password_hash' must be one $6$ (SHA-512) or $y$ (yescrypt) hash on one line")
        })?;
        if hash.starts_with("$y$") && lacks_yescrypt(&cx.grains()) {
            return Err(Error::public("Enterprise Linux 9 cannot verify a $y$ (yescrypt) hash; use a $6$ one"));
        }
        self.decrypted.0.get_or_init(|| hash.to_owned().into());
        Ok(())
    }

    /// `stored` is `None` for a user that does not exist yet.
    pub fn compare(&self, stored: Option<&str>, findings: &mut Findings) -> Result<Option<PasswordEdit>> {
        let current = stored.unwrap_or(NO_PASSWORD);
        let mut wanted = self.wanted_hash(current, stored.is_none(), findings)?;
        let is_replaced =
            *wanted != current && (self.password_lock.is_none() || unlocked(&wanted) != unlocked(current));
        if self.declares_hash() {
            let dimension = if self.password_hash.is_some() { "password_hash" } else { "password" };
            findings.note(dimension, is_replaced, HIDDEN_HASH, HIDDEN_HASH);
        }
        match self.password_lock {
            Some(true) if !wanted.starts_with('!') => wanted = format!("!{}", *wanted).into(),
            Some(false) if wanted.starts_with('!') && unlocked(&wanted).is_empty() => {
                findings.warn("The account has no password to unlock, so it stays closed to password logins.");
            }
            Some(false) => wanted = unlocked(&wanted).to_owned().into(),
            _ => {}
        }
        if self.password_lock.is_some() {
            findings.compare("password_lock", current.starts_with('!'), wanted.starts_with('!'));
        }
        Ok(match () {
            // What `useradd` stores differs between distributions.
            () if stored.is_none() && self.declares_hash() => Some(PasswordEdit::Set(wanted)),
            () if *wanted == current => None,
            // `usermod` adds no second mark, and takes none from a field that has nothing else.
            () if unlocked(&wanted).is_empty() && current.starts_with('!') => Some(PasswordEdit::Set(wanted)),
            () if !current.starts_with('!') && wanted.strip_prefix('!') == Some(current) => Some(PasswordEdit::Lock),
            () if current.strip_prefix('!') == Some(unlocked(&wanted)) && !wanted.starts_with('!') => {
                Some(PasswordEdit::Unlock)
            }
            () => Some(PasswordEdit::Set(wanted)),
        })
    }

    /// The whole field as it should be, before `password_lock` has its say.
    fn wanted_hash(&self, current: &str, is_new: bool, findings: &mut Findings) -> Result<Hash> {
        let keep = || Ok(current.to_owned().into());
        if self.empty_password {
            return Ok(Hash::default());
        }
        if self.enforce_password.0 == Some(false) && !is_new && !matches!(current, NO_PASSWORD | "!!") {
            return keep();
        }
        if let Some(hash) = self.decrypted.0.get() {
            if unlocked(current) == hash.as_str() {
                return keep();
            }
            if self.password_lock.is_none() && current.starts_with('!') && is_real_hash(unlocked(current)) {
                let reason = "The account is locked with another password, and setting the hash would unlock it";
                findings.forbid(reason, reason.to_owned());
            }
            return Ok(hash.clone());
        }
        match &self.password.0 {
            None => keep(),
            Some(SecretText(hash)) if !self.hash_password => Ok(hash.clone()),
            Some(SecretText(plain)) if crypt::verifies(plain, unlocked(current)) => {
                Ok(unlocked(current).to_owned().into())
            }
            Some(SecretText(plain)) => Ok(crypt::hash(plain, "6", None)?),
        }
    }
}

fn unlocked(field: &str) -> &str {
    field.trim_start_matches('!')
}

/// False for an empty field and for markers such as `*` and `*LK*`.
pub fn is_real_hash(field: &str) -> bool {
    !matches!(field.trim_start_matches(['!', '*']), "" | "x" | "NP" | "NP*" | "LK*" | "LOCK*" | "locked")
}

fn lacks_yescrypt(grains: &Dict) -> bool {
    let grain = |name| grains.get(name).map(|value| value.to_string()).unwrap_or_default();
    grain("os_family") == "RedHat" && grain("os") != "Fedora" && grain("osmajorrelease") == "9"
}

fn accepted_hash(content: &[u8]) -> Option<&str> {
    let hash = str::from_utf8(content.strip_suffix(b"\n").unwrap_or(content)).ok()?;
    let is_encoded = |part: &str, lengths: std::ops::RangeInclusive<usize>| {
        lengths.contains(&part.len()) && part.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"./".contains(&byte))
    };
    let is_rounds = |part: &str| {
        let digits = part.strip_prefix("rounds=").filter(|digits| !digits.starts_with(['0', '+']));
        digits.and_then(|digits| digits.parse::<u32>().ok()).is_some_and(|count| (1000..=999_999_999).contains(&count))
    };
    let is_sha512 = |salt, sum| is_encoded(salt, 1..=16) && is_encoded(sum, 86..=86);
    let is_accepted = match *hash.split('$').collect::<Vec<_>>() {
        ["", "6", salt, sum] => is_sha512(salt, sum),
        ["", "6", rounds, salt, sum] => is_rounds(rounds) && is_sha512(salt, sum),
        ["", "y", cost, salt, sum] => {
            is_encoded(cost, 1..=MAX_HASH_LENGTH) && is_encoded(salt, 1..=86) && is_encoded(sum, 43..=43)
        }
        _ => false,
    };
    (is_accepted && hash.len() <= MAX_HASH_LENGTH).then_some(hash)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_well_formed_sha512_and_yescrypt_hashes_are_accepted() {
        let (long, short) = ("a".repeat(86), "b".repeat(43));
        let accepted = [
            format!("$6$s${long}"),
            format!("$6$0123456789abcdef${long}\n"),
            format!("$6$rounds=1000$s${long}"),
            format!("$6$rounds=999999999$s${long}"),
            format!("$y$j9T$salt${short}"),
        ];
        let refused = [
            String::new(),
            "hunter2".to_owned(),
            "abJnggxhB/yWI".to_owned(),
            format!("$1$s${}", "a".repeat(22)),
            format!("$5$s${short}"),
            format!("$2b$10${}", "a".repeat(53)),
            format!("$6$${long}"),
            format!("$6$my_salt${long}"),
            format!("$6$0123456789abcdefg${long}"),
            format!("$6$rounds=999$s${long}"),
            format!("$6$rounds=1000000000$s${long}"),
            format!("$6$s${short}"),
            format!("$6$s${long}\n\n"),
            format!("$6$s${long} "),
            format!("$6$s${long}\n$6$s${long}"),
            format!("!$6$s${long}"),
            format!("*$6$s${long}"),
            format!("$y${}$salt${short}", "j".repeat(210)),
        ];
        accepted.iter().for_each(|hash| assert!(accepted_hash(hash.as_bytes()).is_some(), "{hash}"));
        refused.iter().for_each(|hash| assert!(accepted_hash(hash.as_bytes()).is_none(), "{hash}"));
    }
}
