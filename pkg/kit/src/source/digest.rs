//! Hashes of files, and the forms in which a `source_hash` gives one.

use std::io;
use std::path::Path;

use openssl::hash::{Hasher, MessageDigest};
use zester_host::IoContext;
use zester_state::prelude::*;

choices!(
    pub enum Algorithm {
        Md5 = "md5",
        Sha1 = "sha1",
        Sha224 = "sha224",
        Sha256 = "sha256",
        Sha384 = "sha384",
        Sha512 = "sha512",
    }
);

impl Algorithm {
    fn with_hex_length(length: usize) -> Option<Self> {
        let all = [Self::Md5, Self::Sha1, Self::Sha224, Self::Sha256, Self::Sha384, Self::Sha512];
        all.into_iter().find(|algorithm| algorithm.digest().size() * 2 == length)
    }

    pub fn digest(self) -> MessageDigest {
        match self {
            Self::Md5 => MessageDigest::md5(),
            Self::Sha1 => MessageDigest::sha1(),
            Self::Sha224 => MessageDigest::sha224(),
            Self::Sha256 => MessageDigest::sha256(),
            Self::Sha384 => MessageDigest::sha384(),
            Self::Sha512 => MessageDigest::sha512(),
        }
    }

    pub fn of_bytes(self, bytes: &[u8]) -> Result<String> {
        Ok(hex(&openssl::hash::hash(self.digest(), bytes)?))
    }

    pub fn of_file(self, path: &Path) -> Result<String> {
        let mut hasher = Hasher::new(self.digest())?;
        zester_value::file::open(path).and_then(|mut file| io::copy(&mut file, &mut hasher)).on("read", path)?;
        Ok(hex(&hasher.finish()?))
    }
}

/// A file name that stands for `text` and does not give it away.
pub fn fingerprint(text: &str) -> String {
    hex(&openssl::sha::sha256(text.as_bytes()))
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Digest {
    pub algorithm: Algorithm,
    pub hex: String,
}

impl Digest {
    /// `sha256=HEX`, `sha256:HEX` or the digits alone.
    pub fn parse(text: &str) -> Option<Self> {
        let Some((name, hex)) = text.split_once(['=', ':']) else { return Self::from_hex(text.trim()) };
        let named = Algorithm::from_arg(&name.trim().into())?;
        Self::from_hex(hex.trim()).filter(|digest| digest.algorithm == named)
    }

    fn from_hex(hex: &str) -> Option<Self> {
        let algorithm = Algorithm::with_hex_length(hex.len())?;
        hex.bytes().all(|byte| byte.is_ascii_hexdigit()).then(|| Self { algorithm, hex: hex.to_ascii_lowercase() })
    }

    /// From a checksum file: the hash on the line that has the earliest of `names`, or else the first hash.
    pub fn listed(listing: &str, names: &[&str]) -> Option<Self> {
        let digest_on =
            |line: &str| line.split(|letter: char| !letter.is_ascii_alphanumeric()).find_map(Self::from_hex);
        let lines = || listing.lines().map(str::trim);
        let named = |name: &&str| lines().filter(|line| is_about(line, name)).find_map(digest_on);
        names.iter().filter(|name| !name.is_empty()).find_map(named).or_else(|| lines().find_map(digest_on))
    }

    pub fn matches(&self, path: &Path) -> Result<bool> {
        Ok(self.algorithm.of_file(path)? == self.hex)
    }
}

/// `HASH  name`, `HASH *folder/name`, `name HASH` or `SHA256 (name) = HASH`.
fn is_about(line: &str, name: &str) -> bool {
    let is_separator = |letter: char| letter.is_whitespace() || "\\/*".contains(letter);
    line.strip_suffix(name).is_some_and(|before| before.ends_with(is_separator))
        || line.strip_prefix(name).is_some_and(|after| after.starts_with(char::is_whitespace))
        || line.contains(&format!("({name})"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_checksum_file_is_searched_by_name_before_its_first_hash_is_taken() {
        let [first, second, third] = ["1", "2", "A"].map(|digit| digit.repeat(32));
        let listing = format!("# sums\n{first}  my-app.tar\n{second} *dist/app.tar\r\nMD5 (bsd.tar) = {third}\n");
        let found = |names: &[&str]| Digest::listed(&listing, names).unwrap().hex;
        assert_eq!(found(&["app.tar"]), second);
        assert_eq!(found(&["nowhere", "bsd.tar", "app.tar"]), third.to_lowercase());
        assert_eq!(found(&["nowhere"]), first);
        assert_eq!(Digest::parse(&format!("sha256={first}")), None);
    }
}
