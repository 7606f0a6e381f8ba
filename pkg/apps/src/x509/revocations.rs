//! Certificate revocation lists.

use std::collections::HashMap;

use der::asn1::ObjectIdentifier;
use openssl::pkey::{HasPublic, PKeyRef};
use openssl::x509::X509Crl;
use zester_state::Arguments;
use zester_state::prelude::*;

use super::asn1::{self, ListBody, Moment, Revocation, Serial, items, unless_empty};
use super::containers::Certificate;
use super::extensions::{self, Parties, Place};
use super::keys::{self, PrivateKey};
use super::material::{Material, Phrase};
use super::pem::{self, Delivery, Encoding};
use super::signing::Digest;

pub const LABEL: &str = "X509 CRL";

pub struct List {
    pub der: Vec<u8>,
    pub body: ListBody,
    pub algorithm: ObjectIdentifier,
    pub encoding: Encoding,
}

impl List {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let found = pem::unwrapped(bytes, LABEL).and_then(|(der, encoding)| {
            asn1::open(&der).ok().map(|(body, algorithm)| Self { der, body, algorithm, encoding })
        });
        found.ok_or_else(|| Error::new("Could not load the certificate revocation list, neither as PEM nor as DER."))
    }

    pub fn is_signed_by<T: HasPublic>(&self, key: &PKeyRef<T>) -> Result<bool> {
        // OpenSSL calls a key of another kind an error.
        Ok(X509Crl::from_der(&self.der)?.verify(key).unwrap_or(false))
    }

    pub fn number(&self) -> Option<u64> {
        let found = items(&self.body.extensions).iter().find(|it| it.extn_id == extensions::CRL_NUMBER)?;
        der::Decode::from_der(found.extn_value.as_bytes()).ok()
    }
}

pub fn by_serial(body: &ListBody) -> HashMap<&[u8], &Revocation> {
    items(&body.revoked).iter().map(|entry| (entry.serial.as_bytes(), entry)).collect()
}

/// One item of `revoked`.
#[derive(Params)]
#[params(lenient, no_effect = "name")]
struct Revoked {
    certificate: Option<Material>,
    serial_number: Option<Serial>,
    not_after: Option<Moment>,
    revocation_date: Option<Moment>,
    #[param(default)]
    extensions: Dict,
    /// The old spelling of the extension `CRLReason`.
    reason: Option<String>,
}

impl Revoked {
    /// In the old style, an item is a name with a list of mappings under it.
    fn read(cx: &Context, item: &Dict) -> Result<Self> {
        let parts = item.values().next().filter(|only| item.len() == 1 && only.as_list().is_some());
        let parts = parts.and_then(|parts| Vec::<Dict>::from_arg(&parts)).unwrap_or_else(|| vec![item.clone()]);
        let mut arguments = Arguments::new("an item of revoked", Vec::new(), parts.iter().flat_map(Dict::iter));
        let revoked = Self::parse(&mut arguments)?;
        arguments.finish(Self::signature, cx).map(|()| revoked)
    }
}

/// What a list is to say, and who signs it.
#[derive(Params)]
#[params(no_effect = "text")]
pub struct Order {
    /// The issuer's key.
    signing_private_key: Material,
    /// Each has a `certificate` or a `serial_number`, and may have `not_after`, `revocation_date`, and `extensions` out
    /// of `CRLReason`, `invalidityDate` and `certificateIssuer`.
    revoked: Vec<Dict>,
    /// The issuer's certificate.
    signing_cert: Material,
    /// Decrypts the key.
    #[param(secret)]
    signing_private_key_passphrase: Phrase,
    /// Also list certificates that have ended.
    #[param(default)]
    include_expired: bool,
    /// The days until the next list is due.
    #[param(default = 100)]
    days_valid: i64,
    /// The hash of the signature.
    #[param(default = "sha256")]
    pub digest: Digest,
    /// How it is stored.
    #[param(default = "pem")]
    pub encoding: Encoding,
    /// Out of `authorityKeyIdentifier`, `authorityInfoAccess`, `cRLNumber`, `deltaCRLIndicator`, `freshestCRL`,
    /// `issuerAltName` and `issuingDistributionPoint`. A `cRLNumber` of `auto` counts up with each new list.
    #[param(default)]
    extensions: Dict,
}

impl Order {
    pub fn inputs(&self) -> Vec<Material> {
        let revoked = self.revoked.iter().filter_map(|item| Material::from_arg(&item.get("certificate")?));
        [self.signing_private_key.clone(), self.signing_cert.clone()].into_iter().chain(revoked).collect()
    }

    fn entries(&self, parties: Parties, earlier: Option<&List>) -> Result<Vec<Revocation>> {
        let (cx, now, mut entries) = (parties.cx, Moment::in_days(0), Vec::new());
        let known = earlier.map(|list| by_serial(&list.body)).unwrap_or_default();
        for item in &self.revoked {
            let item = Revoked::read(cx, item)?;
            let (serial, end) = match (&item.certificate, item.serial_number) {
                (Some(given), _) => {
                    let body = Certificate::load(cx, "certificate", given)?.body;
                    (body.serial, Some(body.validity.not_after.into()))
                }
                (None, Some(serial)) => (serial.0, item.not_after),
                (None, None) => fail!("Need serial_number or certificate"),
            };
            if !self.include_expired && end.is_some_and(|end| end < now) {
                continue;
            }
            let date = item.revocation_date.or_else(|| known.get(serial.as_bytes()).map(|entry| entry.date.into()));
            let declared = item.extensions.shallow_copy();
            declared.extend(item.reason.map(|reason| ("CRLReason".into(), reason.into())));
            let extensions = unless_empty(extensions::build(&declared, Place::Entry, parties)?);
            entries.push(Revocation { serial, date: date.unwrap_or(now).time()?, extensions });
        }
        Ok(entries)
    }

    /// A revocation keeps the date that it has in the `earlier` list. `number` is what `auto` stands for.
    pub fn draft(&self, cx: &Context, earlier: Option<&List>, number: u64) -> Result<(ListBody, PrivateKey)> {
        let passphrase = &self.signing_private_key_passphrase;
        let key = keys::load_private(cx, "signing_private_key", &self.signing_private_key, passphrase)?;
        let issuer = Certificate::load(cx, "signing_cert", &self.signing_cert)?;
        issuer.require_key(&key)?;
        let (parties, declared) =
            (Parties { cx, subject: None, issuer: Some(&issuer.body) }, self.extensions.shallow_copy());
        if declared.get("cRLNumber").is_some_and(|given| given == "auto") {
            declared.insert("cRLNumber", number);
        }
        if self.days_valid < 0 {
            fail!("days_valid cannot be negative");
        }
        let body = ListBody {
            version: Some(1),
            algorithm: self.digest.algorithm(&key)?,
            issuer: issuer.body.subject.clone(),
            this_update: Moment::in_days(0).time()?,
            next_update: Some(Moment::in_days(self.days_valid).time()?),
            revoked: unless_empty(self.entries(parties, earlier)?),
            extensions: unless_empty(extensions::build(&declared, Place::List, parties)?),
        };
        Ok((body, key))
    }

    pub fn make(&self, cx: &Context, earlier: Option<&List>) -> Result<Vec<u8>> {
        let (body, key) = self.draft(cx, earlier, earlier.and_then(List::number).unwrap_or(0).saturating_add(1))?;
        Ok(self.encoding.apply(LABEL, &self.digest.sign(&body, &key)?))
    }
}

/// Makes a certificate revocation list.
#[function("x509.create_crl")]
fn create_crl(cx: &Scope, #[param(flatten)] order: Order, #[param(flatten)] delivery: Delivery) -> Result<Value> {
    delivery.deliver(cx, "CRL", &order.make(cx, None)?, false)
}

/// A certificate revocation list in another encoding.
#[function("x509.encode_crl")]
fn encode_crl(
    cx: &Context,
    crl: Material,
    #[param(default = "pem")] encoding: Encoding,
    #[param(default)] raw: bool,
) -> Result<Value> {
    Ok(pem::returned(&encoding.apply(LABEL, &crl.load(cx, "crl", List::parse)?.der), raw))
}
