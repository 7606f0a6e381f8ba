//! Checking a source's signature. An OpenPGP one goes to `gpg`.

use std::path::Path;

use zester_host::process::Command;
use zester_state::prelude::*;

use super::{Fetching, Source, asymmetric};

pub(super) const REFUSAL: &str = "The file's signature could not be verified";

/// Where a file's signatures are.
#[derive(Clone)]
pub enum Signature {
    None,
    Inline,
    Detached(Vec<String>),
}

impl FromArg for Signature {
    fn expected() -> String {
        "true, or the path or URL of a signature".to_owned()
    }

    fn from_arg(value: &Value) -> Option<Self> {
        match value.as_bool() {
            Some(is_inline) => Some(if is_inline { Self::Inline } else { Self::None }),
            None => Vec::from_arg(value).filter(|all| !all.is_empty()).map(Self::Detached),
        }
    }
}

choices!(
    enum Backend {
        Gpg = "gpg",
        Asymmetric = "asymmetric",
    }
);

/// Whose signatures count.
#[derive(Clone, Params)]
pub struct Signers {
    /// Keys, of which one must have signed: fingerprints, or for `asymmetric` public keys as text, paths or URLs.
    signed_by_any: Option<Vec<String>>,
    /// Keys, all of which must have signed.
    signed_by_all: Option<Vec<String>>,
    /// Take keys from this file alone.
    keyring: Option<String>,
    /// GnuPG's folder, in place of `~/.gnupg`.
    gnupghome: Option<String>,
    /// `asymmetric` is for bare RSA-PSS, ECDSA, Ed25519 and Ed448 signatures.
    #[param(default = "gpg")]
    sig_backend: Backend,
}

/// The primary keys behind the good signatures in gpg's status lines. An expired or revoked key's is not good.
fn good_signers(status: &str) -> impl Iterator<Item = String> {
    let each =
        status.split("[GNUPG:] NEWSIG").filter(|lines| lines.lines().any(|line| line.starts_with("[GNUPG:] GOODSIG ")));
    each.filter_map(|lines| {
        Some(lines.lines().find(|line| line.starts_with("[GNUPG:] VALIDSIG "))?.rsplit(' ').next()?.to_owned())
    })
}

/// Of a clear-signed file. gpg passes one that has more text around the signed part, or among its headers.
pub(super) fn signed_part(file: &[u8]) -> Result<Vec<u8>> {
    let text = String::from_utf8_lossy(file);
    let lines = text.lines().map(str::trim_end).skip_while(|line| *line != "-----BEGIN PGP SIGNED MESSAGE-----");
    let body = lines.skip_while(|line| !line.is_empty()).take_while(|line| !line.starts_with("-----"));
    let part: String = body.map(|line| format!("{}\n", line.strip_prefix("- ").unwrap_or(line))).collect();
    if part.is_empty() || text.matches("-----BEGIN PGP").count() != 2 {
        fail!("A checksum file with an inline signature must be one clear-signed message");
    }
    Ok(part.into_bytes())
}

impl Signers {
    pub const ANYONE: Self =
        Self { signed_by_any: None, signed_by_all: None, keyring: None, gnupghome: None, sig_backend: Backend::Gpg };

    pub(super) fn are_named(&self) -> bool {
        self.signed_by_any.is_some() || self.signed_by_all.is_some()
    }

    fn gpg(&self) -> Command {
        let home = self.gnupghome.iter().flat_map(|home| ["--homedir", home]);
        let keyring = self.keyring.iter().flat_map(|keyring| ["--no-default-keyring", "--keyring", keyring]);
        let quiet = [
            "--batch",
            "--no-autostart",
            "--no-random-seed-file",
            "--no-auto-key-retrieve",
            "--trust-model=always",
            "--status-fd=1",
        ];
        Command::new("gpg").args(home).args(keyring).args(quiet).args(["--verify", "--"]).env("LC_ALL", "C")
    }

    pub(super) fn verify(&self, cx: &Context, how: &Fetching, file: &Path) -> Result<()> {
        let plain = Fetching { verify_ssl: how.verify_ssl, keep_source: false, ..Fetching::UNVERIFIED };
        let signatures = match &how.signature {
            None | Some(Signature::None) => return Ok(()),
            Some(given) if self.sig_backend == Backend::Asymmetric => {
                let (Signature::Detached(all), true) = (given, self.are_named()) else {
                    fail!("sig_backend: asymmetric needs a detached signature, and 'signed_by_any' or 'signed_by_all'")
                };
                let check = asymmetric::Check::new(cx, &plain, file, all)?;
                return check.require(self.signed_by_any.as_deref(), self.signed_by_all.as_deref());
            }
            Some(Signature::Inline) => vec![None],
            Some(Signature::Detached(all)) => {
                all.iter().map(|url| Source::new(url).fetch(cx, &plain).map(Some)).collect::<Result<_>>()?
            }
        };
        let mut signers = Vec::new();
        for signature in &signatures {
            let output =
                cx.host.ask(&self.gpg().args(signature.as_ref().map(|it| it.path())).arg(file).only_reading())?;
            let (status, known) = (output.stdout.text(), signers.len());
            signers.extend(good_signers(&status));
            // Where the signers are named, another signature may be from a key that this host lacks.
            if status.contains("[GNUPG:] BADSIG")
                || (!self.are_named() && (!output.succeeded() || signers.len() == known))
            {
                fail!("{REFUSAL}: {}", output.stderr.text());
            }
        }
        let has_signed = |key: &String| signers.contains(&key.replace(' ', "").to_uppercase());
        if let Some(key) = self.signed_by_all.iter().flatten().find(|key| !has_signed(key)) {
            fail!("{REFUSAL}: it has no good signature by {key}");
        }
        if signers.is_empty() || self.signed_by_any.as_ref().is_some_and(|keys| !keys.iter().any(has_signed)) {
            fail!("{REFUSAL}: it has no good signature by a key that is named");
        }
        Ok(())
    }
}
