//! Issuing a certificate.

use std::path::{Path, PathBuf};

use x509_cert::ext::Extension;
use x509_cert::name::Name;
use zester_host::files::{Attributes, Content};
use zester_state::prelude::*;

use super::asn1::{CertificateBody, Moment, Serial, Validity, show_serial, unless_empty};
use super::containers::{self, Certificate, Encoding, Packing};
use super::extensions::{self, Declared, Parties, Place};
use super::keys::{self, PrivateKey, PublicKey};
use super::material::{self, Material, Phrase};
use super::names::{self, Subject};
use super::pem::{self, Delivery};
use super::policy::Application;
use super::requests::Request;
use super::signing::Digest;

/// What a certificate is to say, and who signs it. A signing policy can set each of these.
#[derive(Params)]
#[params(lenient, no_effect = "text version serial_bits minions")]
pub struct Order {
    /// The hash of the signature.
    #[param(default = "sha256", alias = "algorithm")]
    pub digest: Digest,
    /// The issuer's key.
    pub signing_private_key: Option<Material>,
    /// Decrypts it.
    #[param(secret)]
    signing_private_key_passphrase: Phrase,
    /// The issuer's certificate. Without one, the certificate is for the signing key itself.
    signing_cert: Option<Material>,
    /// The subject's key, of which only the public half is used unless the encoding is `pkcs12`.
    private_key: Option<Material>,
    /// Decrypts it.
    #[param(secret)]
    private_key_passphrase: Phrase,
    /// The subject's key, if there is no `private_key`.
    public_key: Option<Material>,
    /// A signing request. It gives the key if nothing else does, and the extensions that are not declared. It does not
    /// give the subject.
    csr: Option<Material>,
    /// By default it is random.
    pub serial_number: Option<Serial>,
    /// By default, now.
    not_before: Option<Moment>,
    /// Takes the place of `days_valid`.
    not_after: Option<Moment>,
    /// How long a new certificate lasts. Changing it renews none.
    #[param(default = 365)]
    days_valid: i64,
    /// A directory on the signing host, which gets a copy of each certificate under its serial number.
    copypath: Option<PathBuf>,
    /// Start the copy's name with the common name.
    #[param(default)]
    prepend_cn: bool,
    #[param(flatten)]
    subject: Subject,
    #[param(flatten)]
    extensions: Declared,
}

/// The subject's side of an order, loaded.
pub struct Applicant {
    pub private_key: Option<PrivateKey>,
    /// Of `private_key` or `public_key`.
    pub public_key: Option<PublicKey>,
    pub request: Option<Request>,
}

/// All of a certificate that does not change each time that it is issued.
pub struct Draft {
    pub subject: Name,
    pub issuer: Name,
    pub public_key: PublicKey,
    pub extensions: Vec<Extension>,
    pub signing_cert: Option<Certificate>,
    /// The subject's, if it is at hand.
    pub private_key: Option<PrivateKey>,
    /// `None` where another minion has it.
    signing_key: Option<PrivateKey>,
}

impl Order {
    pub fn inputs(&self) -> impl Iterator<Item = &Material> {
        [&self.signing_private_key, &self.signing_cert, &self.private_key, &self.public_key, &self.csr]
            .into_iter()
            .flatten()
    }

    pub fn applicant(&self, cx: &Context) -> Result<Applicant> {
        let load = |key| keys::load_private(cx, "private_key", key, &self.private_key_passphrase);
        let private_key = self.private_key.as_ref().map(load).transpose()?;
        let public_key = match &private_key {
            Some(key) => Some(keys::public_half(key)),
            None => self.public_key.as_ref().map(|key| key.load(cx, "public_key", super::inspection::any_public_key)),
        };
        let request = self.csr.as_ref().map(|request| request.load(cx, "csr", Request::parse_signed)).transpose()?;
        Ok(Applicant { private_key, public_key: public_key.transpose()?, request })
    }

    pub fn draft(&self, cx: &Context) -> Result<Draft> {
        let load = |key| keys::load_private(cx, "signing_private_key", key, &self.signing_private_key_passphrase);
        let signing_key = self.signing_private_key.as_ref().map(load).transpose()?;
        let signing_cert =
            self.signing_cert.as_ref().map(|it| Certificate::load(cx, "signing_cert", it)).transpose()?;
        let Applicant { mut private_key, public_key, request } = self.applicant(cx)?;
        let requested_key = request.as_ref().map(Request::public_key).transpose()?;
        let public_key = match (&signing_cert, &signing_key, public_key.or(requested_key)) {
            (Some(_), _, Some(key)) => key,
            (Some(_), _, None) => fail!(
                "This certificate is not self-signed (signing_cert is set) and thus needs public_key, private_key or \
                 csr to derive public key to sign"
            ),
            (None, Some(own), other) => {
                if other.is_some_and(|other| !other.public_eq(own)) {
                    cx.warn("There is no signing_cert, so the certificate is for signing_private_key and no other key");
                }
                private_key = Some(own.clone());
                keys::public_half(own)?
            }
            (None, None, _) => fail!("A certificate needs a signing_private_key, or a policy with a signing_cert"),
        };
        if let Some(key) = &signing_key {
            self.digest.algorithm(key)?;
            signing_cert.iter().try_for_each(|certificate| certificate.require_key(key))?;
        }
        let (info, issuer) = (keys::info(&public_key)?, signing_cert.as_ref().map(|it| &it.body));
        let parties = Parties { cx, subject: Some(&info), issuer };
        let mut extensions = extensions::build(&self.extensions.0, Place::Certificate, parties)?;
        for requested in request.map(|request| request.extensions).unwrap_or_default() {
            if extensions::can_be_requested(&requested) && extensions.iter().all(|it| it.extn_id != requested.extn_id) {
                extensions.push(requested);
            }
        }
        let subject = self.subject.0.clone();
        let issuer = issuer.map_or(&subject, |issuer| &issuer.subject).clone();
        Ok(Draft { subject, issuer, public_key, extensions, signing_cert, private_key, signing_key })
    }

    pub fn validity(&self) -> Result<Validity> {
        let from = self.not_before.unwrap_or_else(|| Moment::in_days(0));
        let until = self.not_after.unwrap_or_else(|| Moment::in_days(self.days_valid));
        if until < from {
            fail!("The certificate would end before it begins");
        }
        Ok(Validity { not_before: from.time()?, not_after: until.time()? })
    }

    /// Signs here. Gives the certificate, and the subject's key if it is at hand.
    pub fn issue(&self, cx: &Scope) -> Result<(Vec<u8>, Option<PrivateKey>)> {
        let draft = self.draft(cx)?;
        let Some(key) = &draft.signing_key else { fail!("The signing policy has no signing_private_key") };
        let body = CertificateBody {
            version: 2,
            serial: self.serial_number.clone().map_or_else(Serial::random, Ok)?.0,
            algorithm: self.digest.algorithm(key)?,
            issuer: draft.issuer,
            validity: self.validity()?,
            subject: draft.subject,
            public_key: keys::info(&draft.public_key)?,
            issuer_id: None,
            subject_id: None,
            extensions: unless_empty(draft.extensions),
        };
        let der = self.digest.sign(&body, key)?;
        if let Some(folder) = &self.copypath {
            // The subject may be another minion's choice.
            let name = names::common_name(&body.subject).filter(|_| self.prepend_cn);
            let prefix = name.map(|name| name.replace(['/', '\0'], "_") + "-").unwrap_or_default();
            let serial = show_serial(body.serial.as_bytes()).replace(':', "").to_lowercase();
            let path = folder.join(format!("{prefix}{}.crt", serial.trim_start_matches('0')));
            keep_copy(cx, &path, pem::armour(containers::LABEL, &der).as_bytes())?;
        }
        Ok((der, draft.private_key))
    }
}

/// A new copy is not journalled. It is the record of a certificate that no revert revokes, and a minion that is its own
/// `ca_server` holds the journal's lock while it waits for this.
fn keep_copy(cx: &Scope, path: &Path, text: &[u8]) -> Result<()> {
    if cx.host.lstat(path)?.is_some() {
        return pem::write_private(cx, path, text);
    }
    let attributes = Attributes { mode: Some(0o600), ..Attributes::default() };
    Ok(cx.writer()?.unrecorded(|host| host.write(path, Content::Bytes(text), attributes))?)
}

/// Issues a certificate, here or on the minion `ca_server`.
#[function("x509.create_certificate", lenient)]
fn create_certificate(
    cx: &Scope,
    ca_server: Option<String>,
    signing_policy: Option<String>,
    #[param(flatten)] packing: Packing,
    #[param(flatten)] delivery: Delivery,
    /// Replace a file that is at `path`.
    #[param(default = true)]
    overwrite: bool,
    #[param(flatten)] terms: super::policy::Terms,
) -> Result<Value> {
    if let Some(path) = delivery.path.as_ref().filter(|path| !overwrite && material::is_file(cx, path)) {
        return Ok(format!("The file at {} exists and overwrite was set to false", path.display()).into());
    }
    let application = Application { ca_server: ca_server.as_deref(), policy: signing_policy.as_deref(), terms: &terms };
    let (der, key) = application.obtain(cx)?;
    delivery.deliver(cx, "Certificate", &packing.pack(cx, &der, key.as_ref())?, packing.encoding == Encoding::Pkcs12)
}
