//! Distinguished names.

use der::asn1::{Any, Ia5StringRef, ObjectIdentifier, PrintableStringRef};
use der::{Encode, Tag, Tagged};
use x509_cert::attr::AttributeTypeAndValue;
use x509_cert::ext::pkix::name::DirectoryString;
use x509_cert::name::{Name, RdnSequence, RelativeDistinguishedName};
use zester_state::prelude::*;
use zester_state::{Arguments, Signature};

use super::asn1::{oid, show_hex};

const COUNTRY: ObjectIdentifier = oid("2.5.4.6");
const COMMON_NAME: ObjectIdentifier = oid("2.5.4.3");
const LONGEST_COMMON_NAME: usize = 64;

/// In the order in which they make up a name.
const ATTRIBUTES: &[(&[&str], ObjectIdentifier, Tag, &str)] = &[
    (&["C"], COUNTRY, Tag::PrintableString, "The subject's country, in two letters."),
    (&["ST", "stateOrProvinceName"], oid("2.5.4.8"), Tag::Utf8String, "Its state or province."),
    (&["L", "localityName"], oid("2.5.4.7"), Tag::Utf8String, "Its locality."),
    (&["STREET"], oid("2.5.4.9"), Tag::Utf8String, "Its street."),
    (&["O", "organizationName"], oid("2.5.4.10"), Tag::Utf8String, "Its organisation."),
    (&["OU", "organizationUnitName"], oid("2.5.4.11"), Tag::Utf8String, "Its unit."),
    (&["CN", "commonName"], COMMON_NAME, Tag::Utf8String, "Its common name."),
    (&["MAIL", "Email", "emailAddress"], oid("1.2.840.113549.1.9.1"), Tag::Ia5String, "Its email address."),
    (&["SN", "surname"], oid("2.5.4.4"), Tag::Utf8String, "Its surname."),
    (&["GN", "givenName"], oid("2.5.4.42"), Tag::Utf8String, "Its given name."),
    (&["UID"], oid("0.9.2342.19200300.100.1.1"), Tag::Utf8String, "Its user id."),
    (&["SERIALNUMBER", "serialNumber"], oid("2.5.4.5"), Tag::PrintableString, "Its own serial number."),
];

/// RFC 4514 has short names for these, and `DC`.
const SHORT_NAMES: [&str; 8] = ["C", "ST", "L", "STREET", "O", "OU", "CN", "UID"];
const DOMAIN_COMPONENT: ObjectIdentifier = oid("0.9.2342.19200300.100.1.25");

pub fn attribute_names() -> impl Iterator<Item = &'static str> {
    ATTRIBUTES.iter().map(|(names, ..)| names[0])
}

/// `subject`, or else the arguments for each attribute.
pub struct Subject(pub Name);

impl Params for Subject {
    fn signature() -> Signature {
        let doc = "The whole name: a string as in RFC 4514, a list of its parts from the most general, or a mapping of \
                   the attributes below. Those are then not read.";
        let whole = Signature::new("", &[], &[], false).parameter::<Option<Value>>(&["subject"], doc, None);
        ATTRIBUTES.iter().fold(whole, |all, (names, _, _, doc)| all.parameter::<Option<String>>(names, doc, None))
    }

    fn parse(arguments: &mut Arguments) -> Result<Self> {
        let whole = arguments.required::<Option<Value>>(&["subject"])?.filter(Value::is_true);
        let of_attributes = take_attributes(arguments)?;
        Ok(Self(whole.map_or_else(|| checked(of_attributes), |whole| parse(&whole))?))
    }
}

fn take_attributes(arguments: &mut Arguments) -> Result<Vec<RelativeDistinguishedName>> {
    let mut parts = Vec::new();
    for (names, oid, tag, _) in ATTRIBUTES {
        if let Some(text) = arguments.optional::<String>(names)? {
            parts.push(vec![AttributeTypeAndValue { oid: *oid, value: Any::new(*tag, text.as_bytes())? }].try_into()?);
        }
    }
    Ok(parts)
}

pub fn parse_part(text: &str) -> Result<RelativeDistinguishedName> {
    match text.parse::<RdnSequence>().map(|parts| <[_; 1]>::try_from(parts.iter().cloned().collect::<Vec<_>>())) {
        Ok(Ok([only])) => Ok(only),
        Ok(Err(_)) => fail!("'{text}' is not a Relative Distinguished Name, but a Distinguished Name."),
        Err(_) => fail!("Failed parsing rdn string: {text}"),
    }
}

pub fn parse(given: &Value) -> Result<Name> {
    checked(match given {
        Value::Dict(attributes) => {
            let mut arguments = Arguments::new("a name", Vec::new(), attributes.iter());
            let parts = take_attributes(&mut arguments)?;
            if let Some(unknown) = arguments.given().next() {
                fail!("'{unknown}' is none of {}", attribute_names().collect::<Vec<_>>().join(", "));
            }
            parts
        }
        Value::List(parts) => parts.iter().map(|part| parse_part(&part.to_string())).collect::<Result<_>>()?,
        text => match text.to_string().parse::<RdnSequence>() {
            Ok(parts) => parts.iter().cloned().collect(),
            Err(_) => fail!("Failed parsing rfc4514 dirName string '{text}'. One looks like CN=web,O=Example,C=DE"),
        },
    })
}

/// Other programs refuse a certificate whose text does not fit its type.
fn checked(parts: Vec<RelativeDistinguishedName>) -> Result<Name> {
    let mut name = RdnSequence::default();
    for part in parts {
        for attribute in part.iter() {
            let bytes = attribute.value.value();
            let fault = match attribute.value.tag() {
                _ if attribute.oid == COUNTRY && bytes.len() != 2 => "must be a code of two letters",
                _ if attribute.oid == COMMON_NAME && !(1..=LONGEST_COMMON_NAME).contains(&bytes.len()) => {
                    "must have 1 to 64 bytes"
                }
                Tag::PrintableString if PrintableStringRef::new(bytes).is_err() => {
                    "has a character that it cannot hold"
                }
                Tag::Ia5String if Ia5StringRef::new(bytes).is_err() => "must be ASCII",
                _ => continue,
            };
            fail!("{} {fault}", show_attribute(attribute));
        }
        name.push(part);
    }
    Ok(Name::hazmat_from_rdn_sequence(name))
}

fn text_of(attribute: &AttributeTypeAndValue) -> String {
    let value = &attribute.value;
    DirectoryString::try_from(value).map_or_else(|_| String::from_utf8_lossy(value.value()).into(), String::from)
}

fn show_attribute(attribute: &AttributeTypeAndValue) -> String {
    let known = ATTRIBUTES.iter().find(|(names, oid, ..)| *oid == attribute.oid && SHORT_NAMES.contains(&names[0]));
    let key = known.map(|(names, ..)| names[0]).or((attribute.oid == DOMAIN_COMPONENT).then_some("DC"));
    let (text, mut shown) = (text_of(attribute), key.map_or_else(|| attribute.oid.to_string(), str::to_owned) + "=");
    for (at, letter) in text.char_indices() {
        let is_at_edge = (at == 0 && "# ".contains(letter)) || (at + 1 == text.len() && letter == ' ');
        shown.extend((is_at_edge || "\\\"+,;<>".contains(letter)).then_some('\\').into_iter().chain([letter]));
    }
    shown
}

pub fn show_part(part: &RelativeDistinguishedName) -> String {
    part.iter().map(show_attribute).collect::<Vec<_>>().join("+")
}

/// As in RFC 4514. Names that differ only in the types of their strings come out the same.
pub fn show(name: &Name) -> String {
    let mut parts: Vec<_> = name.iter_rdn().map(show_part).collect();
    parts.reverse();
    parts.join(",")
}

/// Puts `wanted` into the changes if the name is another.
pub fn compare(key: &str, found: &Name, wanted: &Name, changes: &Dict) {
    if show(found) != show(wanted) {
        changes.insert(key, show(wanted));
    }
}

fn first(name: &Name, oid: ObjectIdentifier) -> Option<String> {
    name.iter().find(|attribute| attribute.oid == oid).map(text_of)
}

pub fn common_name(name: &Name) -> Option<String> {
    first(name, COMMON_NAME)
}

pub fn attributes(name: &Name) -> Dict {
    ATTRIBUTES.iter().filter_map(|(names, oid, ..)| Some((names[0], first(name, *oid)?))).collect()
}

/// Salt's, which is of the name as it is stored and not of OpenSSL's canonical form.
pub fn hash(name: &Name) -> Result<String> {
    let [first, second, third, fourth, ..] = openssl::sha::sha1(&name.to_der()?);
    Ok(show_hex(&[fourth, third, second, first]))
}
