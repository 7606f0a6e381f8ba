//! From an extension's DER to what Salt's `read_*` functions show, whose misspelt keys templates rely on.

use der::asn1::{Any, GeneralizedTime, ObjectIdentifier, OctetString, Uint};
use der::{Decode, Result};
use x509_cert::ext::pkix::certpolicy::{PolicyInformation, PolicyQualifierInfo};
use x509_cert::ext::pkix::constraints::name::GeneralSubtree;
use x509_cert::ext::pkix::crl::dp::{DistributionPoint, IssuingDistributionPoint, ReasonFlags};
use x509_cert::ext::pkix::name::{DistributionPointName, GeneralName};
use x509_cert::ext::pkix::{
    AccessDescription, AuthorityKeyIdentifier, BasicConstraints, CrlReason, KeyUsage, NameConstraints,
    PolicyConstraints,
};
use zester_value::{Dict, Value, dict};

use super::vocabulary::{self, UserNotice, word_for};
use crate::x509::asn1::{items, show_hex, show_serial, show_time};
use crate::x509::{general_names, names};

fn each<T: der::DecodeOwned<Error = der::Error>, V: Into<Value>>(bytes: &[u8], show: impl Fn(T) -> V) -> Result<Dict> {
    Ok(dict! { "value" => Vec::<T>::from_der(bytes)?.into_iter().map(show).collect::<Value>() })
}

pub fn basic_constraints(bytes: &[u8]) -> Result<Dict> {
    let found = BasicConstraints::from_der(bytes)?;
    Ok(dict! { "ca" => found.ca, "pathlen" => found.path_len_constraint })
}

pub fn key_usage(bytes: &[u8]) -> Result<Dict> {
    let found = KeyUsage::from_der(bytes)?;
    Ok(vocabulary::KEY_USAGES.iter().map(|(word, flag)| (*word, found.0.contains(*flag))).collect())
}

pub fn extended_key_usage(bytes: &[u8]) -> Result<Dict> {
    each(bytes, |purpose: ObjectIdentifier| word_for(vocabulary::PURPOSES, purpose))
}

pub fn subject_key(bytes: &[u8]) -> Result<Dict> {
    Ok(dict! { "value" => show_hex(OctetString::from_der(bytes)?.as_bytes()) })
}

pub fn authority_key(bytes: &[u8]) -> Result<Dict> {
    let found = AuthorityKeyIdentifier::from_der(bytes)?;
    Ok(dict! {
        "keyid" => found.key_identifier.map(|id| show_hex(id.as_bytes())),
        "issuer" => found.authority_cert_issuer.as_ref().map(general_names::show),
        "issuer_sn" => found.authority_cert_serial_number.map(|serial| show_serial(serial.as_bytes())),
    })
}

pub fn alternative_names(bytes: &[u8]) -> Result<Dict> {
    Ok(dict! { "value" => general_names::show(&Vec::<GeneralName>::from_der(bytes)?) })
}

pub fn access(bytes: &[u8]) -> Result<Dict> {
    each(bytes, |it: AccessDescription| {
        let (_, location) = general_names::kind_and_value(&it.access_location);
        dict! { word_for(vocabulary::ACCESS_METHODS, it.access_method) => location }
    })
}

/// Its full names and its relative one.
fn point(point: &Option<DistributionPointName>) -> (Vec<String>, Option<String>) {
    match point {
        Some(DistributionPointName::FullName(names)) => (general_names::show(names), None),
        Some(DistributionPointName::NameRelativeToCRLIssuer(part)) => (Vec::new(), Some(names::show_part(part))),
        None => (Vec::new(), None),
    }
}

fn reasons(flags: Option<ReasonFlags>) -> Value {
    let covered = vocabulary::COVERED_REASONS.iter().filter(|(_, flag)| flags.is_some_and(|it| it.contains(*flag)));
    covered.map(|(word, _)| *word).collect()
}

pub fn distribution_points(bytes: &[u8]) -> Result<Dict> {
    each(bytes, |it: DistributionPoint| {
        let (full, relative) = point(&it.distribution_point);
        dict! {
            "crlissuer" => general_names::show(items(&it.crl_issuer)),
            "fullname" => full,
            "reasons" => reasons(it.reasons),
            "relativename" => relative,
        }
    })
}

pub fn issuing_point(bytes: &[u8]) -> Result<Dict> {
    let found = IssuingDistributionPoint::from_der(bytes)?;
    let (full, relative) = point(&found.distribution_point);
    Ok(dict! {
        "fullname" => full,
        "onysomereasons" => reasons(found.only_some_reasons),
        "relativename" => relative,
        "onlyuser" => found.only_contains_user_certs,
        "onlyCA" => found.only_contains_ca_certs,
        "onlyAA" => found.only_contains_attribute_certs,
        "indirectCRL" => found.indirect_crl,
    })
}

fn qualifier(found: &PolicyQualifierInfo) -> Dict {
    let text = |text: &Any| String::from_utf8_lossy(text.value()).into_owned();
    match found.qualifier.as_ref().and_then(|content| content.decode_as::<UserNotice>().ok()) {
        None => dict! { "practice_statement" => found.qualifier.as_ref().map(text) },
        Some(notice) => dict! {
            "organizataion" => notice.reference.as_ref().map(|it| text(&it.organization)),
            "notice_numbers" => notice.reference.map(|it| it.numbers),
            "explicit_text" => notice.text.as_ref().map(text),
        },
    }
}

pub fn policies(bytes: &[u8]) -> Result<Dict> {
    each(bytes, |it: PolicyInformation| {
        dict! { it.policy_identifier.to_string() => items(&it.policy_qualifiers).iter().map(qualifier).collect::<Value>() }
    })
}

pub fn policy_constraints(bytes: &[u8]) -> Result<Dict> {
    let found = PolicyConstraints::from_der(bytes)?;
    Ok(dict! {
        "inhibitPolicyMapping" => found.inhibit_policy_mapping,
        "requireExplicitPolicy" => found.require_explicit_policy,
    })
}

pub fn number(bytes: &[u8]) -> Result<Dict> {
    let add = |number: i128, byte: &u8| number.checked_mul(256)?.checked_add((*byte).into());
    let number = Uint::from_der(bytes)?.as_bytes().iter().try_fold(0, add);
    Ok(dict! { "value" => number.ok_or(der::ErrorKind::Overflow)? })
}

pub fn name_constraints(bytes: &[u8]) -> Result<Dict> {
    let found = NameConstraints::from_der(bytes)?;
    let show = |side: &Option<Vec<GeneralSubtree>>| general_names::show(items(side).iter().map(|it| &it.base));
    Ok(dict! { "excluded" => show(&found.excluded_subtrees), "permitted" => show(&found.permitted_subtrees) })
}

pub fn no_check(_: &[u8]) -> Result<Dict> {
    Ok(dict! { "value" => true })
}

pub fn tls_features(bytes: &[u8]) -> Result<Dict> {
    each(bytes, |feature: u16| word_for(vocabulary::TLS_FEATURES, feature))
}

pub fn reason(bytes: &[u8]) -> Result<Dict> {
    let found = CrlReason::from_der(bytes)?;
    Ok(dict! { "value" => vocabulary::REASONS.iter().find(|(_, reason)| *reason == found).map(|(word, _)| *word) })
}

pub fn date(bytes: &[u8]) -> Result<Dict> {
    Ok(dict! { "value" => show_time(GeneralizedTime::from_der(bytes)?.into()) })
}
