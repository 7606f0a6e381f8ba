//! Making keys and secrets. Neither is journalled: a revert that removed a key would lose every secret sealed to it.
// The crate prefers post-quantum keys, which the `age` program of current distributions cannot use.
#![allow(deprecated)]

use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use age::armor::{ArmoredWriter, Format};
use age::secrecy::ExposeSecret;
use age::x25519::{Identity, Recipient};
use zeroize::Zeroizing;
use zester_host::IoContext;
use zester_host::files::{Attributes, Content, Links};
use zester_state::prelude::*;

use zester_host::secrets::{MAX_SIZE, identity};

const MAX_RECIPIENTS: usize = 256;
const AGE_HEADERS: [&[u8]; 2] = [b"age-encryption.org/v1\n", b"-----BEGIN AGE ENCRYPTED FILE-----"];

fn write_private(host: Writer, path: &Path, content: &[u8]) -> Result<()> {
    host.unrecorded(|host| {
        host.make_parents(path, Attributes::default())?;
        let private = Attributes { mode: Some(0o600), ..Attributes::default() };
        host.write_with(path, Links::NoFollow, Content::Bytes(content), private)
    })?;
    Ok(File::open(path).and_then(|file| file.sync_all()).on("sync", path)?)
}

fn own_recipients(identity: &Path) -> Result<Vec<Recipient>> {
    Ok(identity::load(identity).map_err(Error::new)?.iter().map(Identity::to_public).collect())
}

/// Makes this host's identity unless it has one, and returns the public key to encrypt secrets to.
#[function("secrets.keygen")]
fn keygen(
    cx: &Scope,
    /// Where the identity goes. The default is the setting `age_identity`.
    path: Option<PathBuf>,
) -> Result<Dict> {
    let path = path.unwrap_or_else(|| cx.settings.age_identity.clone());
    let is_new = cx.host.lstat(&path)?.is_none();
    if is_new {
        let key = Identity::generate();
        let parts =
            ["# public key: ", &key.to_public().to_string(), "\n", key.to_string().expose_secret(), "\n"].concat();
        write_private(cx.writer()?, &path, Zeroizing::new(parts).as_bytes())?;
    }
    let recipient = own_recipients(&path)?.first().map(Recipient::to_string);
    Ok(dict! { "identity" => path.display().to_string(), "recipient" => recipient, "created" => is_new })
}

/// Encrypts a file with age, leaves the original alone, and returns the new file's path.
#[function("secrets.encrypt")]
fn encrypt(
    cx: &Scope,
    /// The file to encrypt, or `/dev/stdin`.
    source: PathBuf,
    /// The default is the source's path with `.age` added. With `-`, the secret is returned as text for a pillar file.
    output: Option<PathBuf>,
    /// Public keys (`age1...`), or files of them. The default is this host's own.
    recipients: Option<Vec<String>>,
    /// Replace the output if it is an age file.
    #[param(default)]
    force: bool,
) -> Result<String> {
    let from_stdin = ["-", "/dev/stdin"].iter().any(|name| source == Path::new(name));
    let output = match output {
        Some(output) => output,
        None if from_stdin => fail!("secrets.encrypt needs 'output' when it reads standard input"),
        None => format!("{}.age", source.display()).into(),
    };
    let is_returned = output == Path::new("-");
    if !is_returned {
        check_replaceable(cx, &output, force)?;
    }
    let recipients = recipients.map_or_else(|| own_recipients(&cx.settings.age_identity), |given| parse(cx, &given))?;
    let text = read_plain_text(cx, (!from_stdin).then_some(&source))?;
    let encryptor = age::Encryptor::with_recipients(recipients.iter().map(|key| key as &dyn age::Recipient))?;
    let format = if is_returned { Format::AsciiArmor } else { Format::Binary };
    let mut sealing = encryptor.wrap_output(ArmoredWriter::wrap_output(Vec::new(), format)?)?;
    sealing.write_all(&text)?;
    let sealed = sealing.finish()?.finish()?;
    if is_returned {
        return Ok(String::from_utf8(sealed)?);
    }
    write_private(cx.writer()?, &output, &sealed)?;
    Ok(output.display().to_string())
}

fn check_replaceable(cx: &Context, output: &Path, force: bool) -> Result<()> {
    let Some(found) = cx.host.lstat(output)? else { return Ok(()) };
    let mut start = Vec::new();
    if found.is_file() {
        cx.host.open(output)?.take(64).read_to_end(&mut start).on("read", output)?;
    }
    if !AGE_HEADERS.iter().any(|header| start.starts_with(header)) {
        fail!("{} exists and is not an age file, so it is never replaced", output.display());
    }
    if !force {
        fail!("{} exists; pass force=True to replace it", output.display());
    }
    Ok(())
}

fn read_plain_text(cx: &Context, source: Option<&Path>) -> Result<Zeroizing<Vec<u8>>> {
    let (reader, size): (Box<dyn Read>, u64) = match source {
        None => (Box::new(std::io::stdin()), MAX_SIZE),
        Some(path) => match cx.host.lstat(path)? {
            Some(found) if found.is_file() => (Box::new(cx.host.open(path)?), found.size.min(MAX_SIZE)),
            Some(_) => fail!("{} is a link, or not a file", path.display()),
            // What was typed in place of a path may be the secret itself.
            None => fail!("the file to encrypt does not exist"),
        },
    };
    let mut text = Zeroizing::new(Vec::with_capacity(size as usize + 64));
    reader.take(MAX_SIZE + 1).read_to_end(&mut text)?;
    if text.is_empty() || text.len() as u64 > MAX_SIZE {
        fail!("a secret must hold from 1 byte to 16 MiB");
    }
    Ok(text)
}

fn parse(cx: &Context, given: &[String]) -> Result<Vec<Recipient>> {
    let mut recipients = Vec::new();
    for (number, entry) in given.iter().flat_map(|entries| entries.split(',')).enumerate() {
        let from_file = Path::new(entry).is_file().then(|| cx.host.read(entry)).transpose()?;
        let text = from_file.as_deref().map_or(entry.into(), String::from_utf8_lossy);
        // It may be a private key given by mistake, so it is not quoted.
        let wrong = |_| Error::new(format_args!("recipient {} is not an age1... key or a file of such", number + 1));
        for key in identity::entries(&text) {
            recipients.push(key.parse().map_err(wrong)?);
        }
    }
    if !(1..=MAX_RECIPIENTS).contains(&recipients.len()) {
        fail!("a secret needs from 1 to {MAX_RECIPIENTS} recipients");
    }
    Ok(recipients)
}
