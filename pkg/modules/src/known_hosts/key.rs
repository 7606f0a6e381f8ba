use openssl::base64::{decode_block, encode_block};
use openssl::hash::{MessageDigest, hash};
use zester_host::process::Command;
use zester_state::prelude::*;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub enc: String,
    pub base64: String,
}

fn digest(base64: &str, kind: MessageDigest) -> Vec<u8> {
    decode_block(base64).and_then(|bytes| hash(kind, &bytes)).map(|digest| digest.to_vec()).unwrap_or_default()
}

/// Pairs of hex digits, with colons between them.
pub fn fingerprint(base64: &str, kind: MessageDigest) -> String {
    digest(base64, kind).iter().map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().join(":")
}

impl Key {
    /// The hosts and the key of a line. A line with a marker such as `@cert-authority` is no host's key.
    pub fn parse(line: &str) -> Option<(&str, Self)> {
        let mut words = line.split_whitespace();
        let hosts = words.next().filter(|hosts| !hosts.starts_with(['#', '@']))?;
        Some((hosts, Self { enc: words.next()?.to_owned(), base64: words.next()?.to_owned() }))
    }

    /// Pairs of hex digits, whose number tells the hash, or OpenSSH's `SHA256:...`.
    pub fn has_fingerprint(&self, wanted: &str) -> bool {
        let kinds = [MessageDigest::md5(), MessageDigest::sha1(), MessageDigest::sha256(), MessageDigest::sha512()];
        match wanted.strip_prefix("SHA256:") {
            _ if wanted.len() < 32 => false,
            Some(text) => {
                encode_block(&digest(&self.base64, MessageDigest::sha256())).trim_end_matches('=')
                    == text.trim_end_matches('=')
            }
            None => kinds
                .into_iter()
                .any(|kind| fingerprint(&self.base64, kind).eq_ignore_ascii_case(wanted.trim_start_matches("MD5:"))),
        }
    }

    pub fn described(&self, host: &str) -> Dict {
        dict! { "hostname" => host, "enc" => &self.enc, "key" => &self.base64, "fingerprint" => fingerprint(&self.base64, MessageDigest::sha256()) }
    }
}

/// Asks a server for its keys.
pub fn scan(cx: &Context, host: &str, port: Option<u16>, enc: Option<&str>, timeout: u32) -> Result<Vec<Key>> {
    let command = Command::new("ssh-keyscan").args(["-T", &timeout.to_string(), "-p", &port.unwrap_or(22).to_string()]);
    let output =
        cx.host.ask(&command.args(enc.iter().flat_map(|enc| ["-t", enc])).args(["--", host]).only_reading())?;
    Ok(output.stdout.text().lines().filter_map(Key::parse).map(|(_, key)| key).collect())
}
