use zester_kit::files::access::Permissions;
use zester_state::prelude::*;

use super::keys::{self, Algorithm, Found, Shape, Unreadable};
use super::placement::{Change, Placement, Sort, Verdict};

/// Keeps a private key. A new encoding, or a first passphrase, keeps the key itself.
#[derive(Params)]
#[params(no_effect = "cipher verbose text")]
pub struct Managed {
    /// The file's absolute path.
    name: String,
    #[param(flatten)]
    shape: Shape,
    /// Make a new key on every run. Use it with a `prereq` on the certificate.
    #[param(default)]
    new: bool,
    /// Replace a file that is no key, or that the passphrase does not open.
    #[param(default)]
    overwrite: bool,
    #[param(flatten)]
    placement: Placement,
}

impl Managed {
    fn judge(&self, bytes: &[u8]) -> Result<Verdict> {
        let (shape, replaced) = (&self.shape, dict! { "replaced" => &self.name });
        let force = "Pass overwrite: true to force regeneration";
        let found = match Found::parse(bytes, &shape.passphrase) {
            _ if self.new => return Ok(Verdict::of(replaced)),
            Ok(found) => found,
            Err(Unreadable::NoKey) if self.overwrite => return Ok(Verdict::of(replaced)),
            Err(_) if self.overwrite => {
                return Ok(Verdict::of(dict! { "passphrase" => true, "replaced" => &self.name }));
            }
            Err(Unreadable::NeedsPassphrase) => fail!("The existing file is encrypted. {force} without passphrase"),
            Err(Unreadable::WrongPassphrase) => {
                fail!("The provided passphrase cannot decrypt the private key. {force}")
            }
            Err(Unreadable::NoKey) => fail!(
                "The existing file does not seem to be a private key formatted as DER, PEM or embedded in PKCS12. {force}"
            ),
        };
        let changes = Dict::new();
        if found.is_encrypted != shape.passphrase.given().is_some() {
            changes.insert("passphrase", true);
        }
        if Algorithm::of(&found.key) != Some(shape.algo) {
            changes.insert("algo", shape.algo.to_string());
        } else if keys::size(&found.key) != shape.size()? {
            changes.insert("keysize", shape.size()?);
        }
        if found.encoding != shape.encoding {
            changes.insert("encoding", shape.encoding.to_string());
        }
        Verdict::or_recoded(changes, &["encoding", "passphrase"], || shape.encode(&found.key))
    }
}

impl State for Managed {
    type Change = Change;

    const TAKES_CHECK_CMD: bool = true;

    fn review(&self, _: &Context) -> Result<()> {
        self.shape.size().map(drop)
    }

    fn check(&self, cx: &Context) -> Result<Check<Change>> {
        self.review(cx)?;
        self.placement.check(cx, &self.name, Sort { noun: "private key", mode: Some(Permissions(0o400)) }, |found| {
            let verdict = found.map(|bytes| self.judge(bytes)).transpose()?;
            // A key of a size that we would not make can stay.
            if verdict.as_ref().is_none_or(|verdict| !verdict.changes.is_empty() && verdict.recoded.is_none()) {
                drop(self.shape.generator()?);
            }
            Ok(verdict.unwrap_or_default())
        })
    }

    fn apply(&self, change: Change, _: &Context, host: Writer) -> Result<Report> {
        change.apply(host, || self.shape.make())
    }
}
