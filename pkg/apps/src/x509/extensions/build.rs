//! From an argument to an extension's DER. Each takes a string in OpenSSL's style, or a list or mapping.

use der::asn1::{Any, GeneralizedTime, Null, ObjectIdentifier, OctetString};
use der::{Decode, Encode, Tag};
use x509_cert::ext::pkix::certpolicy::{PolicyInformation, PolicyQualifierInfo};
use x509_cert::ext::pkix::constraints::name::GeneralSubtree;
use x509_cert::ext::pkix::crl::dp::{DistributionPoint, IssuingDistributionPoint, ReasonFlags};
use x509_cert::ext::pkix::name::{DistributionPointName, GeneralName};
use x509_cert::ext::pkix::{
    AccessDescription, AuthorityKeyIdentifier, BasicConstraints, KeyUsage, KeyUsages, NameConstraints,
    PolicyConstraints,
};
use x509_cert::serial_number::SerialNumber;
use zester_state::convert;
use zester_state::prelude::*;

use super::vocabulary::{self, NoticeReference, UserNotice, Words, meaning};
use super::{Parties, SUBJECT_ALT_NAME, SUBJECT_KEY_IDENTIFIER};
use crate::x509::asn1::{Moment, items, parse_hex, unless_empty};
use crate::x509::general_names::{self, ascii, parse_oid};
use crate::x509::{keys, names};

const CRITICAL: &str = "critical";

/// An argument without its word `critical`.
pub struct Given {
    pub is_critical: bool,
    /// What stood between a string's commas, a list's items, or one mapping.
    items: Vec<Value>,
}

impl Given {
    pub fn new(value: &Value) -> Self {
        let (mut is_critical, mut items) = (false, value.to_vec().unwrap_or_else(|| vec![value.clone()]));
        if let Some(text) = value.as_str() {
            let rest = text.trim().strip_prefix(CRITICAL);
            is_critical = rest.is_some();
            items =
                rest.unwrap_or(text).split(',').map(str::trim).filter(|it| !it.is_empty()).map(Into::into).collect();
        } else if let Some(mapping) = value.as_dict().map(Dict::shallow_copy) {
            is_critical = mapping.remove(CRITICAL).is_some_and(|mark| mark.is_true());
            items = vec![mapping.into()];
        }
        is_critical |= items.extract_if(.., |item| *item == CRITICAL).count() > 0;
        Self { is_critical, items }
    }

    /// Of mappings, and of strings split at `separator`. A bare word has no value.
    fn pairs(&self, separator: char) -> Vec<(String, Value)> {
        let of_item = |item: &Value| match (item.as_dict(), item.to_string()) {
            (Some(mapping), _) => mapping.iter().map(|(key, value)| (key.to_string(), value)).collect(),
            (None, text) => match text.split_once(separator) {
                Some((key, value)) => vec![(key.trim().to_owned(), value.trim().into())],
                None => vec![(text, Value::None)],
            },
        };
        self.items.iter().flat_map(of_item).collect()
    }

    fn fields(&self, known: &[&str]) -> Result<Fields> {
        let named = |(key, value): (String, Value)| match known.iter().find(|it| it.eq_ignore_ascii_case(&key)) {
            Some(name) => Ok((*name, value)),
            None => fail!("'{key}' is none of {}", known.join(", ")),
        };
        self.pairs(':').into_iter().map(named).collect::<Result<_>>().map(Fields)
    }

    fn words(&self) -> impl Iterator<Item = String> {
        self.items.iter().map(Value::to_string)
    }

    fn only(&self) -> Result<&Value> {
        if let [only] = &self.items[..] { Ok(only) } else { fail!("it takes one value") }
    }
}

struct Fields(Dict);

impl Fields {
    fn get<T: FromArg>(&self, key: &str) -> Result<Option<T>> {
        convert(key, &self.0.get(key).unwrap_or_default())
    }

    fn flag(&self, key: &str) -> Result<bool> {
        Ok(self.get(key)?.unwrap_or(false))
    }

    fn names(&self, key: &str) -> Result<Option<Vec<GeneralName>>> {
        general_names::parse(&self.get::<Vec<Value>>(key)?.unwrap_or_default()).map(unless_empty)
    }

    fn point(&self) -> Result<Option<DistributionPointName>> {
        Ok(match (self.names("fullname")?, self.get::<String>("relativename")?) {
            (Some(_), Some(_)) => fail!("it takes a fullname or a relativename, and not both"),
            (Some(names), None) => Some(DistributionPointName::FullName(names)),
            (None, Some(part)) => Some(DistributionPointName::NameRelativeToCRLIssuer(names::parse_part(&part)?)),
            (None, None) => None,
        })
    }

    fn reasons(&self, key: &str) -> Result<Option<ReasonFlags>> {
        let add = |all: ReasonFlags, word: &String| Ok(all | known(vocabulary::COVERED_REASONS, word)?);
        let words = self.get::<Vec<String>>(key)?.and_then(unless_empty);
        words.map(|words| words.iter().try_fold(ReasonFlags::default(), add)).transpose()
    }
}

fn known<T: Copy>(words: Words<T>, word: &str) -> Result<T> {
    let all = || words.iter().map(|(word, _)| *word).collect::<Vec<_>>().join(", ");
    meaning(words, word).ok_or_else(|| Error::new(format_args!("'{word}' is none of {}", all())))
}

fn known_or_oid(words: Words<ObjectIdentifier>, word: &str) -> Result<ObjectIdentifier> {
    parse_oid(word).or_else(|_| known(words, word))
}

fn sequence<T: Encode>(items: impl IntoIterator<Item = Result<T>>) -> Result<Vec<u8>> {
    let Some(items) = unless_empty(items.into_iter().collect::<Result<_>>()?) else { fail!("it cannot be empty") };
    Ok(items.to_der()?)
}

pub fn basic_constraints(given: &Given, _: Parties) -> Result<Vec<u8>> {
    let fields = given.fields(&["ca", "pathlen"])?;
    let Some(ca) = fields.get::<bool>("ca")? else { fail!("it needs CA:true or CA:false") };
    match fields.get::<u16>("pathlen")?.map(u8::try_from).transpose() {
        Ok(Some(_)) if !ca => fail!("only a CA can have a pathlen"),
        Ok(path_len_constraint) => Ok(BasicConstraints { ca, path_len_constraint }.to_der()?),
        Err(_) => fail!("a pathlen is at most 255"),
    }
}

pub fn key_usage(given: &Given, parties: Parties) -> Result<Vec<u8>> {
    let mut usage = KeyUsage(Default::default());
    let words = given.pairs(':').into_iter().filter(|(_, value)| value.is_none() || value.is_true());
    for word in words.map(|(word, _)| word).collect::<Vec<_>>().join(" ").split_whitespace() {
        match known(vocabulary::KEY_USAGES, word) {
            Ok(flag) => usage.0 |= flag,
            // Trees that have such a slip work with Salt.
            Err(error) => parties.cx.warn(format!("keyUsage: {error}, and is left out")),
        }
    }
    if usage.0.is_empty() {
        fail!("it cannot be empty");
    } else if !usage.key_agreement() && !usage.0.is_disjoint(KeyUsages::EncipherOnly | KeyUsages::DecipherOnly) {
        fail!("encipherOnly and decipherOnly need keyAgreement");
    }
    Ok(usage.to_der()?)
}

pub fn extended_key_usage(given: &Given, _: Parties) -> Result<Vec<u8>> {
    sequence(given.words().map(|word| known_or_oid(vocabulary::PURPOSES, &word)))
}

pub fn subject_key(given: &Given, parties: Parties) -> Result<Vec<u8>> {
    let identifier = match given.only()? {
        Value::Bytes(bytes) => Some(bytes.to_vec()),
        word if *word == "hash" => parties.subject.map(|key| keys::identifier(key).to_vec()),
        digits => parse_hex(&digits.to_string()),
    };
    let Some(identifier) = identifier else { fail!("it takes the word hash, or hexadecimal digits") };
    Ok(OctetString::new(identifier)?.to_der()?)
}

fn of_issuer<'a>(parties: Parties<'a>, id: ObjectIdentifier) -> Option<&'a [u8]> {
    items(&parties.issuer?.extensions).iter().find(|it| it.extn_id == id).map(|it| it.extn_value.as_bytes())
}

pub fn authority_key(given: &Given, parties: Parties) -> Result<Vec<u8>> {
    let fields = given.fields(&["keyid", "issuer"])?.0;
    let mut built = AuthorityKeyIdentifier::default();
    if fields.contains("keyid") {
        let key = parties.issuer.map(|issuer| &issuer.public_key).or(parties.subject);
        let stated = of_issuer(parties, SUBJECT_KEY_IDENTIFIER).map(OctetString::from_der);
        built.key_identifier = stated.or(key.map(|key| OctetString::new(keys::identifier(key)))).transpose()?;
    }
    let is_forced = fields.get("issuer").is_some_and(|how| how == "always");
    match parties.issuer {
        Some(issuer) if is_forced || (fields.contains("issuer") && built.key_identifier.is_none()) => {
            built.authority_cert_issuer = Some(vec![GeneralName::DirectoryName(issuer.issuer.clone())]);
            built.authority_cert_serial_number = Some(SerialNumber::from_der(&issuer.serial.to_der()?)?);
        }
        None if is_forced => fail!("issuer:always needs a signing_cert"),
        _ if built.key_identifier.is_none() => fail!("it cannot be empty"),
        _ => {}
    }
    Ok(built.to_der()?)
}

pub fn alternative_names(given: &Given, parties: Parties) -> Result<Vec<u8>> {
    let is_copy = |item: &&Value| **item == "issuer:copy" || item.get("issuer").is_some_and(|how| how == "copy");
    let (copies, own): (Vec<_>, Vec<_>) = given.items.iter().partition(is_copy);
    let mut names = match of_issuer(parties, SUBJECT_ALT_NAME) {
        _ if copies.is_empty() => Vec::new(),
        Some(issuers) => Vec::from_der(issuers)?,
        None => fail!("issuer:copy needs a signing_cert that has a subjectAltName"),
    };
    names.extend(general_names::parse(&own.into_iter().cloned().collect::<Vec<_>>())?);
    sequence(names.into_iter().map(Ok))
}

pub fn access(given: &Given, _: Parties) -> Result<Vec<u8>> {
    sequence(given.pairs(';').iter().map(|(method, location)| {
        let access_method = known_or_oid(vocabulary::ACCESS_METHODS, method)?;
        Ok(AccessDescription { access_method, access_location: general_names::parse_one(&location.to_string())? })
    }))
}

pub fn distribution_points(given: &Given, _: Parties) -> Result<Vec<u8>> {
    sequence(given.items.iter().map(|item| {
        let item = item.as_dict().cloned().unwrap_or_else(|| dict! { "fullname" => item });
        let fields = Given::new(&item.into()).fields(&["fullname", "relativename", "crlissuer", "reasons"])?;
        let (distribution_point, crl_issuer) = (fields.point()?, fields.names("crlissuer")?);
        if distribution_point.is_none() && crl_issuer.is_none() {
            fail!("each needs a fullname, a relativename or a crlissuer");
        }
        Ok(DistributionPoint { distribution_point, crl_issuer, reasons: fields.reasons("reasons")? })
    }))
}

pub fn issuing_point(given: &Given, _: Parties) -> Result<Vec<u8>> {
    let known = ["fullname", "relativename", "onlysomereasons", "onlyuser", "onlyCA", "onlyAA", "indirectCRL"];
    let fields = given.fields(&known)?;
    let only = [fields.flag("onlyuser")?, fields.flag("onlyCA")?, fields.flag("onlyAA")?];
    if only.iter().filter(|is_set| **is_set).count() > 1 {
        fail!("it takes one of onlyuser, onlyCA and onlyAA at most");
    } else if !fields.0.values().any(|value| value.is_true()) {
        fail!("it cannot be empty");
    }
    let point = IssuingDistributionPoint {
        distribution_point: fields.point()?,
        only_contains_user_certs: only[0],
        only_contains_ca_certs: only[1],
        only_contains_attribute_certs: only[2],
        only_some_reasons: fields.reasons("onlysomereasons")?,
        indirect_crl: fields.flag("indirectCRL")?,
    };
    Ok(point.to_der()?)
}

fn qualifier(given: &Value) -> Result<PolicyQualifierInfo> {
    let (policy_qualifier_id, content) = match given.as_str() {
        Some(address) => (vocabulary::PRACTICE_STATEMENT, ascii(address)?.to_der()?),
        None => {
            let fields = Given::new(given).fields(&["organization", "noticeNumbers", "text"])?;
            let text = |key| {
                Ok::<_, Error>(
                    fields.get::<String>(key)?.map(|it| Any::new(Tag::Utf8String, it.as_bytes())).transpose()?,
                )
            };
            let reference = match (text("organization")?, fields.get("noticeNumbers")?.and_then(unless_empty)) {
                (Some(organization), Some(numbers)) => Some(NoticeReference { organization, numbers }),
                (None, Some(_)) => fail!("noticeNumbers need an organization"),
                (_, None) => None,
            };
            (vocabulary::USER_NOTICE, UserNotice { reference, text: text("text")? }.to_der()?)
        }
    };
    Ok(PolicyQualifierInfo { policy_qualifier_id, qualifier: Some(Any::from_der(&content)?) })
}

pub fn policies(given: &Given, _: Parties) -> Result<Vec<u8>> {
    sequence(given.pairs(':').iter().map(|(policy, qualifiers)| {
        let qualifiers = convert::<Option<Vec<Value>>>(policy, qualifiers)?.unwrap_or_default();
        let policy_qualifiers = unless_empty(qualifiers.iter().map(qualifier).collect::<Result<_>>()?);
        Ok(PolicyInformation { policy_identifier: parse_oid(policy)?, policy_qualifiers })
    }))
}

pub fn policy_constraints(given: &Given, _: Parties) -> Result<Vec<u8>> {
    let fields = given.fields(&["requireExplicitPolicy", "inhibitPolicyMapping"])?;
    match (fields.get("requireExplicitPolicy")?, fields.get("inhibitPolicyMapping")?) {
        (None, None) => fail!("it cannot be empty"),
        (require_explicit_policy, inhibit_policy_mapping) => {
            Ok(PolicyConstraints { require_explicit_policy, inhibit_policy_mapping }.to_der()?)
        }
    }
}

pub fn number(given: &Given, _: Parties) -> Result<Vec<u8>> {
    let only = given.only()?;
    Ok(convert::<u64>("value", &only.get("value").unwrap_or_else(|| only.clone()))?.to_der()?)
}

pub fn name_constraints(given: &Given, _: Parties) -> Result<Vec<u8>> {
    let (mut permitted, mut excluded) = (Vec::new(), Vec::new());
    for (side, names) in given.pairs(';') {
        let subtrees = match side.as_str() {
            "permitted" => &mut permitted,
            "excluded" => &mut excluded,
            _ => fail!("'{side}' is neither permitted nor excluded"),
        };
        for base in general_names::parse(&convert::<Vec<Value>>(&side, &names)?)? {
            if matches!(&base, GeneralName::IpAddress(bytes) if [4, 16].contains(&bytes.as_bytes().len())) {
                fail!("an IP has to be a network here, such as 192.0.2.0/24");
            }
            subtrees.push(GeneralSubtree { base, minimum: 0, maximum: None });
        }
    }
    match (unless_empty(permitted), unless_empty(excluded)) {
        (None, None) => fail!("nameConstraints needs at least one definition"),
        (permitted_subtrees, excluded_subtrees) => {
            Ok(NameConstraints { permitted_subtrees, excluded_subtrees }.to_der()?)
        }
    }
}

pub fn no_check(_: &Given, _: Parties) -> Result<Vec<u8>> {
    Ok(Null.to_der()?)
}

pub fn tls_features(given: &Given, _: Parties) -> Result<Vec<u8>> {
    sequence(given.words().map(|word| known(vocabulary::TLS_FEATURES, &word)))
}

pub fn reason(given: &Given, _: Parties) -> Result<Vec<u8>> {
    Ok(known(vocabulary::REASONS, &given.only()?.to_string())?.to_der()?)
}

pub fn date(given: &Given, _: Parties) -> Result<Vec<u8>> {
    Ok(GeneralizedTime::from(convert::<Moment>("value", given.only()?)?.date_time()?).to_der()?)
}
