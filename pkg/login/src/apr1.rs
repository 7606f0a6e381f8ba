//! The default hash of `htpasswd`. It is crypt's MD5 method under another prefix, which libcrypt does not know.

use crate::Error;
use crate::file::digest;

pub const PREFIX: &str = "$apr1$";
const ALPHABET: &[u8; 64] = b"./0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
/// The digest's bytes, in the groups that are written together.
const GROUPS: [&[usize]; 6] = [&[0, 6, 12], &[1, 7, 13], &[2, 8, 14], &[3, 9, 15], &[4, 10, 5], &[11]];

/// With the salt of the `stored` hash.
pub fn hash(password: &str, stored: &str) -> Result<String, Error> {
    let salt = stored.split('$').nth(2).unwrap_or_default();
    let (word, md5) = (password.as_bytes(), |parts: &[&[u8]]| digest("md5", parts.concat()));
    let filler: Vec<_> = md5(&[word, salt.as_bytes(), word])?.into_iter().cycle().take(word.len()).collect();
    let bits = std::iter::successors(Some(word.len()), |length| Some(length >> 1)).take_while(|length| *length > 0);
    let marks: Vec<_> = bits.map(|length| if length & 1 == 1 { 0 } else { word[0] }).collect();
    let mut sum = md5(&[word, PREFIX.as_bytes(), salt.as_bytes(), &filler, &marks])?;
    for round in 0..1000 {
        let (first, last) = if round % 2 == 1 { (word, &sum[..]) } else { (&sum[..], word) };
        let unless = |divisor, part| if round % divisor == 0 { &[][..] } else { part };
        sum = md5(&[first, unless(3, salt.as_bytes()), unless(7, word), last])?;
    }
    let letters = GROUPS.iter().flat_map(|group| {
        let number = group.iter().fold(0, |number, at| number << 8 | usize::from(sum[*at]));
        (0..=group.len()).map(move |place| char::from(ALPHABET[number >> (6 * place) & 63]))
    });
    Ok(format!("{PREFIX}{salt}${}", letters.collect::<String>()))
}
