//! The words for the values in extensions, and the structures that `x509_cert` lacks.

use der::Sequence;
use der::asn1::{Any, ObjectIdentifier};
use x509_cert::ext::pkix::crl::dp::Reasons;
use x509_cert::ext::pkix::{CrlReason, KeyUsages};

use crate::x509::asn1::oid;

pub type Words<T> = &'static [(&'static str, T)];

pub fn meaning<T: Copy>(words: Words<T>, word: &str) -> Option<T> {
    words.iter().find(|(known, _)| *known == word).map(|(_, meaning)| *meaning)
}

pub fn word_for<T: PartialEq + ToString>(words: Words<T>, meaning: T) -> String {
    words.iter().find(|(_, known)| *known == meaning).map_or_else(|| meaning.to_string(), |(word, _)| (*word).into())
}

pub const KEY_USAGES: Words<KeyUsages> = &[
    ("cRLSign", KeyUsages::CRLSign),
    ("dataEncipherment", KeyUsages::DataEncipherment),
    ("decipherOnly", KeyUsages::DecipherOnly),
    ("digitalSignature", KeyUsages::DigitalSignature),
    ("encipherOnly", KeyUsages::EncipherOnly),
    ("keyAgreement", KeyUsages::KeyAgreement),
    ("keyCertSign", KeyUsages::KeyCertSign),
    ("keyEncipherment", KeyUsages::KeyEncipherment),
    ("nonRepudiation", KeyUsages::NonRepudiation),
];

pub const PURPOSES: Words<ObjectIdentifier> = &[
    ("serverAuth", oid("1.3.6.1.5.5.7.3.1")),
    ("clientAuth", oid("1.3.6.1.5.5.7.3.2")),
    ("codeSigning", oid("1.3.6.1.5.5.7.3.3")),
    ("emailProtection", oid("1.3.6.1.5.5.7.3.4")),
    ("timeStamping", oid("1.3.6.1.5.5.7.3.8")),
    ("OCSPSigning", oid("1.3.6.1.5.5.7.3.9")),
    ("ipsecIKE", oid("1.3.6.1.5.5.7.3.17")),
    ("pkInitKDC", oid("1.3.6.1.5.2.3.5")),
    ("msSmartcardLogin", oid("1.3.6.1.4.1.311.20.2.2")),
    ("msCodeInd", oid("1.3.6.1.4.1.311.2.1.21")),
    ("msCodeCom", oid("1.3.6.1.4.1.311.2.1.22")),
    ("msCTLSign", oid("1.3.6.1.4.1.311.10.3.1")),
    ("msEFS", oid("1.3.6.1.4.1.311.10.3.4")),
    ("anyExtendedKeyUsage", oid("2.5.29.37.0")),
];

pub const ACCESS_METHODS: Words<ObjectIdentifier> = &[
    ("OCSP", oid("1.3.6.1.5.5.7.48.1")),
    ("caIssuers", oid("1.3.6.1.5.5.7.48.2")),
    ("caRepository", oid("1.3.6.1.5.5.7.48.5")),
];

pub const TLS_FEATURES: Words<u16> = &[("status_request", 5), ("status_request_v2", 17)];

/// Why one certificate is revoked.
pub const REASONS: Words<CrlReason> = &[
    ("unspecified", CrlReason::Unspecified),
    ("keyCompromise", CrlReason::KeyCompromise),
    ("cACompromise", CrlReason::CaCompromise),
    ("affiliationChanged", CrlReason::AffiliationChanged),
    ("superseded", CrlReason::Superseded),
    ("cessationOfOperation", CrlReason::CessationOfOperation),
    ("certificateHold", CrlReason::CertificateHold),
    ("removeFromCRL", CrlReason::RemoveFromCRL),
    ("privilegeWithdrawn", CrlReason::PrivilegeWithdrawn),
    ("aACompromise", CrlReason::AaCompromise),
];

/// Which revocations a list covers. Sorted, as Salt shows them.
pub const COVERED_REASONS: Words<Reasons> = &[
    ("aACompromise", Reasons::AaCompromise),
    ("affiliationChanged", Reasons::AffiliationChanged),
    ("cACompromise", Reasons::CaCompromise),
    ("certificateHold", Reasons::CertificateHold),
    ("cessationOfOperation", Reasons::CessationOfOperation),
    ("keyCompromise", Reasons::KeyCompromise),
    ("privilegeWithdrawn", Reasons::PrivilegeWithdrawn),
    ("superseded", Reasons::Superseded),
];

pub const PRACTICE_STATEMENT: ObjectIdentifier = oid("1.3.6.1.5.5.7.2.1");
pub const USER_NOTICE: ObjectIdentifier = oid("1.3.6.1.5.5.7.2.2");

/// The texts can be of several types.
#[derive(Sequence)]
pub struct NoticeReference {
    pub organization: Any,
    pub numbers: Vec<u64>,
}

#[derive(Sequence)]
pub struct UserNotice {
    pub reference: Option<NoticeReference>,
    pub text: Option<Any>,
}
