//! The extensions that Salt knows: one table, with how each is [built](build) and [described](describe).

mod build;
mod describe;
mod vocabulary;

use der::asn1::{ObjectIdentifier, OctetString};
use x509_cert::ext::Extension;
use x509_cert::spki::SubjectPublicKeyInfoOwned;
use zester_state::prelude::*;
use zester_state::{Arguments, Signature, did_you_mean};

use super::asn1::{CertificateBody, oid};

pub const CRL_NUMBER: ObjectIdentifier = oid("2.5.29.20");
const SUBJECT_KEY_IDENTIFIER: ObjectIdentifier = oid("2.5.29.14");
const SUBJECT_ALT_NAME: ObjectIdentifier = oid("2.5.29.17");

/// What an extension can stand in.
#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    Certificate,
    Request,
    List,
    Entry,
}

/// Whom an extension is about.
#[derive(Clone, Copy)]
pub struct Parties<'a> {
    pub cx: &'a Context,
    pub subject: Option<&'a SubjectPublicKeyInfoOwned>,
    /// `None` where the subject signs for itself.
    pub issuer: Option<&'a CertificateBody>,
}

struct Kind {
    /// The argument, and its older spellings.
    names: &'static [&'static str],
    /// Its name in `changes`, which is that of Python's `cryptography`.
    shown: &'static str,
    id: ObjectIdentifier,
    places: &'static [Place],
    example: &'static str,
    build: fn(&build::Given, Parties) -> Result<Vec<u8>>,
    describe: fn(&[u8]) -> der::Result<Dict>,
}

macro_rules! kinds {
    ($($names:expr, $shown:literal, $id:expr, [$($place:ident),+], $coding:ident, $example:literal;)+) => {
        &[$(Kind {
            names: &$names,
            shown: $shown,
            id: $id,
            places: &[$(Place::$place),+],
            example: concat!("An extension, such as `", $example, "`."),
            build: build::$coding,
            describe: describe::$coding,
        }),+]
    };
}

const KINDS: &[Kind] = kinds! {
    ["basicConstraints", "X509v3 Basic Constraints"], "basicConstraints", oid("2.5.29.19"),
        [Certificate, Request], basic_constraints, "critical, CA:true, pathlen:1";
    ["keyUsage", "X509v3 Key Usage"], "keyUsage", oid("2.5.29.15"),
        [Certificate, Request], key_usage, "critical, cRLSign, keyCertSign";
    ["extendedKeyUsage", "X509v3 Extended Key Usage"], "extendedKeyUsage", oid("2.5.29.37"),
        [Certificate, Request], extended_key_usage, "serverAuth, clientAuth";
    ["subjectKeyIdentifier", "X509v3 Subject Key Identifier"], "subjectKeyIdentifier", SUBJECT_KEY_IDENTIFIER,
        [Certificate, Request], subject_key, "hash";
    ["authorityKeyIdentifier", "X509v3 Authority Key Identifier"], "authorityKeyIdentifier", oid("2.5.29.35"),
        [Certificate, List], authority_key, "keyid:always, issuer";
    ["issuerAltName", "X509v3 Issuer Alternative Name", "issuserAltName"], "issuerAltName", oid("2.5.29.18"),
        [Certificate, List], alternative_names, "issuer:copy";
    ["authorityInfoAccess", "Authority Information Access"], "authorityInfoAccess", oid("1.3.6.1.5.5.7.1.1"),
        [Certificate, List], access, "OCSP;URI:http://ocsp.example.test/";
    ["subjectAltName", "X509v3 Subject Alternative Name"], "subjectAltName", SUBJECT_ALT_NAME,
        [Certificate, Request], alternative_names, "DNS:www.example.test, IP:192.0.2.1";
    ["crlDistributionPoints", "X509v3 CRL Distribution Points"], "cRLDistributionPoints", oid("2.5.29.31"),
        [Certificate], distribution_points, "URI:http://example.test/ca.crl";
    ["issuingDistributionPoint"], "issuingDistributionPoint", oid("2.5.29.28"),
        [List], issuing_point, "{fullname: URI:http://example.test/ca.crl}";
    ["certificatePolicies", "X509v3 Certificate Policies"], "certificatePolicies", oid("2.5.29.32"),
        [Certificate, Request], policies, "2.23.140.1.2.1";
    ["policyConstraints", "X509v3 Policy Constraints"], "policyConstraints", oid("2.5.29.36"),
        [Certificate, Request], policy_constraints, "requireExplicitPolicy:3";
    ["inhibitAnyPolicy", "X509v3 Inhibit Any Policy"], "inhibitAnyPolicy", oid("2.5.29.54"),
        [Certificate, Request], number, "2";
    ["nameConstraints", "X509v3 Name Constraints"], "nameConstraints", oid("2.5.29.30"),
        [Certificate, Request], name_constraints, "permitted;DNS:example.test";
    ["noCheck", "OCSP No Check"], "OCSPNoCheck", oid("1.3.6.1.5.5.7.48.1.5"),
        [Certificate, Request], no_check, "true";
    ["tlsfeature", "TLS Feature"], "TLSFeature", oid("1.3.6.1.5.5.7.1.24"),
        [Certificate, Request], tls_features, "status_request";
    ["cRLNumber"], "cRLNumber", CRL_NUMBER, [List], number, "7";
    ["deltaCRLIndicator"], "deltaCRLIndicator", oid("2.5.29.27"), [List], number, "critical, 6";
    ["freshestCRL"], "freshestCRL", oid("2.5.29.46"), [List], distribution_points, "URI:http://example.test/new.crl";
    ["certificateIssuer"], "certificateIssuer", oid("2.5.29.29"), [Entry], alternative_names, "dirName:CN=Other";
    ["CRLReason"], "cRLReason", oid("2.5.29.21"), [Entry], reason, "keyCompromise";
    ["invalidityDate"], "invalidityDate", oid("2.5.29.24"), [Entry], date, "2030-01-31 23:59:59";
};

/// RFC 5280 forbids the mark on these.
const NEVER_CRITICAL: [&str; 5] =
    ["subjectKeyIdentifier", "authorityKeyIdentifier", "authorityInfoAccess", "cRLNumber", "freshestCRL"];

fn kind_of(extension: &Extension) -> Option<&'static Kind> {
    KINDS.iter().find(|kind| kind.id == extension.extn_id)
}

/// The arguments of a certificate or a request that are extensions, by their present names.
pub struct Declared(pub Dict);

fn of_certificates() -> impl Iterator<Item = &'static Kind> {
    KINDS.iter().filter(|kind| kind.places.contains(&Place::Certificate))
}

impl Params for Declared {
    fn signature() -> Signature {
        let lacking = ["nsComment", "nsCertType", "Netscape Comment", "Netscape Certificate Type"];
        let none = Signature::new("", &lacking, &[], false);
        of_certificates().fold(none, |all, kind| all.parameter::<Option<Value>>(kind.names, kind.example, None))
    }

    fn parse(arguments: &mut Arguments) -> Result<Self> {
        let declared = Dict::new();
        for kind in of_certificates() {
            declared.extend(arguments.required::<Option<Value>>(kind.names)?.map(|it| (kind.names[0].into(), it)));
        }
        Ok(Self(declared))
    }
}

/// One that does not belong in this place is left out with a warning, as Salt leaves it out.
pub fn build(declared: &Dict, place: Place, parties: Parties) -> Result<Vec<Extension>> {
    let (fitting, mut built) = (|| KINDS.iter().filter(|kind| kind.places.contains(&place)), Vec::new());
    for (name, value) in declared.iter().filter(|(_, value)| !value.is_none() && value.as_bool() != Some(false)) {
        let Some(kind) = fitting().find(|kind| name == kind.names[0]) else {
            let hint = did_you_mean(&name.to_string(), fitting().map(|kind| kind.names[0]));
            parties.cx.warn(format!("The extension '{name}' cannot stand here, and is left out.{hint}"));
            continue;
        };
        let given = build::Given::new(&value);
        let critical = given.is_critical && !NEVER_CRITICAL.contains(&kind.names[0]);
        if critical != given.is_critical {
            parties.cx.warn(format!("{name} must be non-critical, so it is not marked"));
        }
        let content = (kind.build)(&given, parties).map_err(|error| error.context(name))?;
        built.push(Extension { extn_id: kind.id, critical, extn_value: OctetString::new(content)? });
    }
    Ok(built)
}

/// Whether a certificate takes it over from a request.
pub fn can_be_requested(extension: &Extension) -> bool {
    kind_of(extension).is_some_and(|kind| kind.places.contains(&Place::Request))
}

fn description(extension: &Extension) -> Option<Dict> {
    let (bytes, kind) = (extension.extn_value.as_bytes(), kind_of(extension)?);
    let described = dict! { "critical" => extension.critical };
    described
        .extend((kind.describe)(bytes).unwrap_or_else(|_| dict! { "value" => super::asn1::show_hex(bytes) }).iter());
    Some(described)
}

/// Those that Salt knows, by name.
pub fn describe(extensions: &[Extension]) -> Dict {
    let entry = |kind: &Kind| {
        let found = extensions.iter().find(|extension| extension.extn_id == kind.id)?;
        Some((kind.names[0], description(found)?))
    };
    KINDS.iter().filter_map(entry).collect()
}

/// What is `added`, `changed` and `removed`, if anything is.
pub fn differences(found: &[Extension], wanted: &[Extension]) -> Option<Dict> {
    let twin = |of: &Extension, among: &[Extension]| among.iter().find(|it| it.extn_id == of.extn_id).cloned();
    let names = |among: &[Extension], is_meant: &dyn Fn(&Extension) -> bool| -> Vec<String> {
        let name = |it: &Extension| kind_of(it).map_or_else(|| it.extn_id.to_string(), |kind| kind.shown.to_owned());
        among.iter().filter(|it| is_meant(it)).map(name).collect()
    };
    let meaning = |extension: &Extension| Value::from(description(extension));
    three_ways(
        names(wanted, &|new| twin(new, found).is_none()),
        names(wanted, &|new| twin(new, found).is_some_and(|old| meaning(&old) != meaning(new))),
        names(found, &|old| twin(old, wanted).is_none()),
    )
}

pub fn three_ways(added: Vec<String>, changed: Vec<String>, removed: Vec<String>) -> Option<Dict> {
    let all = dict! { "added" => added, "changed" => changed, "removed" => removed };
    all.values().any(|names| names.is_true()).then_some(all)
}
