//! The signed structures of RFC 5280 and RFC 2986, with their times and serial numbers.
//!
//! `x509_cert` has these too, but does not let a certificate be built by hand, and refuses the old versions of lists and
//! requests that are still about.

use std::time::Duration;

use der::asn1::{Any, BitString, Int, ObjectIdentifier, Uint};
use der::{DateTime, Decode, Encode, Sequence};
use jiff::tz::Offset;
use jiff::{Timestamp, civil};
use x509_cert::attr::Attributes;
use x509_cert::ext::Extension;
use x509_cert::name::Name;
use x509_cert::spki::{AlgorithmIdentifierOwned, SubjectPublicKeyInfoOwned};
use x509_cert::time::Time;
use zester_state::prelude::*;

const TIME_FORMAT: &str = "%Y-%m-%d %H:%M:%S";
const SECONDS_A_DAY: i64 = 86_400;
const LONGEST_SERIAL: usize = 20;

pub const fn oid(dotted: &str) -> ObjectIdentifier {
    ObjectIdentifier::new_unwrap(dotted)
}

#[derive(Sequence)]
pub struct Signed {
    pub body: Any,
    pub algorithm: AlgorithmIdentifierOwned,
    pub signature: BitString,
}

/// Gives what is signed, and with which algorithm.
pub fn open<T: der::DecodeOwned<Error = der::Error>>(bytes: &[u8]) -> der::Result<(T, ObjectIdentifier)> {
    let signed = Signed::from_der(bytes)?;
    Ok((T::from_der(&signed.body.to_der()?)?, signed.algorithm.oid))
}

#[derive(Clone, Sequence)]
pub struct Validity {
    pub not_before: Time,
    pub not_after: Time,
}

#[derive(Clone, Sequence)]
pub struct CertificateBody {
    /// One less than the version that people speak of.
    #[asn1(context_specific = "0", default = "Default::default")]
    pub version: u8,
    pub serial: Int,
    pub algorithm: AlgorithmIdentifierOwned,
    pub issuer: Name,
    pub validity: Validity,
    pub subject: Name,
    pub public_key: SubjectPublicKeyInfoOwned,
    #[asn1(context_specific = "1", tag_mode = "IMPLICIT", optional = "true")]
    pub issuer_id: Option<BitString>,
    #[asn1(context_specific = "2", tag_mode = "IMPLICIT", optional = "true")]
    pub subject_id: Option<BitString>,
    #[asn1(context_specific = "3", tag_mode = "EXPLICIT", optional = "true")]
    pub extensions: Option<Vec<Extension>>,
}

#[derive(Sequence)]
pub struct RequestBody {
    pub version: u8,
    pub subject: Name,
    pub public_key: SubjectPublicKeyInfoOwned,
    #[asn1(context_specific = "0", tag_mode = "IMPLICIT", optional = "true")]
    pub attributes: Option<Attributes>,
}

#[derive(Sequence)]
pub struct Revocation {
    pub serial: Int,
    pub date: Time,
    pub extensions: Option<Vec<Extension>>,
}

#[derive(Sequence)]
pub struct ListBody {
    pub version: Option<u8>,
    pub algorithm: AlgorithmIdentifierOwned,
    pub issuer: Name,
    pub this_update: Time,
    pub next_update: Option<Time>,
    pub revoked: Option<Vec<Revocation>>,
    #[asn1(context_specific = "0", tag_mode = "EXPLICIT", optional = "true")]
    pub extensions: Option<Vec<Extension>>,
}

/// An empty sequence has to be left out.
pub fn unless_empty<T>(items: Vec<T>) -> Option<Vec<T>> {
    Some(items).filter(|items| !items.is_empty())
}

pub fn items<T>(optional: &Option<Vec<T>>) -> &[T] {
    optional.as_deref().unwrap_or_default()
}

/// A time, in seconds since 1970.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub struct Moment(i64);

impl FromArg for Moment {
    fn expected() -> String {
        "a time in UTC, such as 2030-01-31 23:59:59".to_owned()
    }

    fn from_arg(value: &Value) -> Option<Self> {
        let time = civil::DateTime::strptime(TIME_FORMAT, value.as_str()?).ok()?;
        Some(Self(Offset::UTC.to_timestamp(time).ok()?.as_second()))
    }
}

impl From<Time> for Moment {
    fn from(time: Time) -> Self {
        Self(time.to_unix_duration().as_secs().cast_signed())
    }
}

impl Moment {
    pub fn in_days(days: i64) -> Self {
        Self(Timestamp::now().as_second().saturating_add(days.saturating_mul(SECONDS_A_DAY)))
    }

    pub fn date_time(self) -> Result<DateTime> {
        let time = u64::try_from(self.0).ok().and_then(|it| DateTime::from_unix_duration(Duration::from_secs(it)).ok());
        time.ok_or_else(|| Error::public("A time has to be between the years 1970 and 9999"))
    }

    pub fn time(self) -> Result<Time> {
        let time = self.date_time()?;
        // RFC 5280 wants the short form for as long as it reaches.
        Ok(der::asn1::UtcTime::from_date_time(time).map_or_else(|_| Time::GeneralTime(time.into()), Time::UtcTime))
    }
}

pub fn show_time(time: Time) -> String {
    time.to_date_time().to_string().replace('T', " ").replace('Z', "")
}

/// As in `0A:FF`.
pub fn show_hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02X}")).collect::<Vec<_>>().join(":")
}

/// With or without colons.
pub fn parse_hex(text: &str) -> Option<Vec<u8>> {
    let digits = text.chars().filter(|letter| *letter != ':').map(|letter| letter.to_digit(16));
    let digits = digits.collect::<Option<Vec<_>>>().filter(|digits| !digits.is_empty() && digits.len() % 2 == 0)?;
    Some(digits.as_chunks().0.iter().map(|[high, low]| (high << 4 | low) as u8).collect())
}

/// Without the zero byte that keeps it positive.
pub fn show_serial(bytes: &[u8]) -> String {
    show_hex(bytes.strip_prefix(&[0]).filter(|rest| !rest.is_empty()).unwrap_or(bytes))
}

#[derive(Clone)]
pub struct Serial(pub Int);

impl FromArg for Serial {
    fn expected() -> String {
        "a positive integer of at most 159 bits, or pairs of hexadecimal digits".to_owned()
    }

    fn from_arg(value: &Value) -> Option<Self> {
        match value {
            Value::Int(number) => Self::of(&u128::try_from(*number).ok()?.to_be_bytes()),
            Value::Bytes(bytes) => Self::of(bytes),
            _ => Self::of(&parse_hex(value.as_str()?)?),
        }
    }
}

impl Serial {
    fn of(magnitude: &[u8]) -> Option<Self> {
        let number = Int::from_der(&Uint::new(magnitude).ok()?.to_der().ok()?).ok()?;
        (number.as_bytes() != [0] && number.as_bytes().len() <= LONGEST_SERIAL).then_some(Self(number))
    }

    pub fn random() -> Result<Self> {
        let mut bytes = [0; LONGEST_SERIAL];
        openssl::rand::rand_bytes(&mut bytes)?;
        bytes[0] = bytes[0] & 0x7f | 0x10;
        Ok(Self(Int::new(&bytes)?))
    }
}
