//! Encodings, digests and random text.

mod signatures;

use std::path::PathBuf;

use openssl::base64::{decode_block, encode_block};
use openssl::hash::{MessageDigest, hash};
use zester_host::files::{Attributes, Content};
use zester_kit::source::{Algorithm, hex};
use zester_state::Function;
use zester_state::prelude::*;

pub const FAMILY: Family = Family {
    functions: &[
        Function { name: "hashutil.base64_decodestring", ..BASE64_B64DECODE },
        BASE64_B64DECODE,
        BASE64_B64ENCODE,
        BASE64_DECODEFILE,
        BASE64_ENCODEFILE,
        BASE64_ENCODESTRING,
        DIGEST,
        DIGEST_FILE,
        GET_STR,
        MD5_DIGEST,
        RANDOM_HASH,
        SHA256_DIGEST,
        SHA512_DIGEST,
        STR_ENCODE,
        signatures::GITHUB_SIGNATURE,
        signatures::HMAC_COMPUTE,
        signatures::HMAC_SIGNATURE,
    ],
    rehearsed: Rehearsed::Yes,
    ..Family::EMPTY
};

/// Text in base64.
#[function("hashutil.base64_b64encode")]
fn base64_b64encode(_: &Context, instr: String) -> Result<String> {
    Ok(encode_block(instr.as_bytes()))
}

/// Text in base64, in lines of 76 characters.
#[function("hashutil.base64_encodestring")]
fn base64_encodestring(_: &Context, instr: String) -> Result<String> {
    Ok(encoded_in_lines(instr.as_bytes()))
}

fn encoded_in_lines(bytes: &[u8]) -> String {
    bytes.chunks(57).map(|line| encode_block(line) + "\n").collect()
}

fn decoded(text: &str) -> Result<Vec<u8>> {
    decode_block(&text.split_whitespace().collect::<String>()).map_err(|_| Error::new("the text is not base64"))
}

/// A file in base64, in lines of 76 characters.
#[function("hashutil.base64_encodefile")]
fn base64_encodefile(cx: &Context, fname: PathBuf) -> Result<String> {
    Ok(encoded_in_lines(&cx.host.read(fname)?))
}

/// Writes what is given in base64 to a file.
#[function("hashutil.base64_decodefile")]
fn base64_decodefile(cx: &Scope, #[param(secret)] instr: String, outfile: PathBuf) -> Result<bool> {
    let (bytes, host) = (decoded(&instr)?, cx.writer()?);
    host.hide_diffs();
    Ok(host.write(outfile, Content::Bytes(&bytes), Attributes::default()).map(|()| true)?)
}

/// A file's digest, in hexadecimal.
#[function("hashutil.digest_file")]
fn digest_file(_: &Context, infile: PathBuf, #[param(default = "md5")] checksum: Algorithm) -> Result<String> {
    if !infile.is_file() {
        fail!("File path '{}' not found.", infile.display());
    }
    checksum.of_file(&infile)
}

/// Text in base64.
#[function("random.str_encode")]
fn str_encode(cx: &Context, value: String, #[param(default = "base64")] encoder: String) -> Result<String> {
    if encoder != "base64" {
        fail!("random.str_encode does not support the encoder '{encoder}'");
    }
    base64_b64encode(cx, value)
}

/// Base64 as text, or as bytes if it is not text.
#[function("hashutil.base64_b64decode")]
fn base64_b64decode(_: &Context, instr: String) -> Result<Value> {
    Ok(String::from_utf8(decoded(&instr)?).map_or_else(|error| Value::bytes(error.into_bytes()), Into::into))
}

/// A text's digest, in hexadecimal.
#[function("hashutil.digest")]
fn digest(_: &Context, instr: String, #[param(default = "md5")] checksum: String) -> Result<String> {
    let Some(kind) = MessageDigest::from_name(&checksum) else { fail!("Hash func '{checksum}' is not supported.") };
    Ok(hex(&hash(kind, instr.as_bytes())?))
}

/// A text's MD5.
#[function("hashutil.md5_digest")]
fn md5_digest(cx: &Context, instr: String) -> Result<String> {
    digest(cx, instr, "md5".to_owned())
}

/// A text's SHA-256.
#[function("hashutil.sha256_digest")]
fn sha256_digest(cx: &Context, instr: String) -> Result<String> {
    digest(cx, instr, "sha256".to_owned())
}

/// A text's SHA-512.
#[function("hashutil.sha512_digest")]
fn sha512_digest(cx: &Context, instr: String) -> Result<String> {
    digest(cx, instr, "sha512".to_owned())
}

/// A text's digest. Despite the name, it is the same every time.
#[function("random.hash")]
fn random_hash(cx: &Context, value: String, #[param(default = "sha512")] algorithm: String) -> Result<String> {
    digest(cx, value, algorithm)
}

/// Random text, fit for a password.
#[function("random.get_str", unsupported = "whitespace printable")]
fn get_str(
    _: &Context,
    #[param(default = 20)] length: u16,
    /// The characters to choose from, in place of the four classes.
    chars: Option<String>,
    #[param(default = true)] lowercase: bool,
    #[param(default = true)] uppercase: bool,
    #[param(default = true)] digits: bool,
    #[param(default = true)] punctuation: bool,
) -> Result<String> {
    let is_allowed = |c: &char| match c {
        'a'..='z' => lowercase,
        'A'..='Z' => uppercase,
        '0'..='9' => digits,
        _ => punctuation,
    };
    let choices: Vec<char> =
        chars.map_or_else(|| ('!'..='~').filter(is_allowed).collect(), |chars| chars.chars().collect());
    let pick = |_| {
        let mut random = [0; size_of::<usize>()];
        openssl::rand::rand_bytes(&mut random)?;
        let index = usize::from_ne_bytes(random).checked_rem(choices.len());
        index.map(|index| choices[index]).ok_or_else(|| Error::new("there are no characters to choose from"))
    };
    (0..length).map(pick).collect()
}
