//! Certificate signing requests.

use der::Encode;
use der::asn1::ObjectIdentifier;
use openssl::x509::X509Req;
use x509_cert::attr::{Attribute, Attributes};
use x509_cert::ext::Extension;
use x509_cert::request::ExtensionReq;
use zester_state::prelude::*;

use super::asn1::{self, RequestBody, oid};
use super::extensions::{self, Declared, Parties, Place};
use super::keys::{self, PrivateKey, PublicKey};
use super::material::{Material, Phrase};
use super::names::{self, Subject};
use super::pem::{self, Delivery, Encoding};
use super::placement::{Change, Placement, Sort, Verdict};
use super::signing::Digest;

const LABEL: &str = "CERTIFICATE REQUEST";
const EXTENSION_REQUEST: ObjectIdentifier = oid("1.2.840.113549.1.9.14");

pub struct Request {
    pub der: Vec<u8>,
    pub body: RequestBody,
    pub extensions: Vec<Extension>,
    algorithm: ObjectIdentifier,
    encoding: Encoding,
}

impl Request {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let read = || {
            let (der, encoding) = pem::unwrapped(bytes, LABEL)?;
            let (body, algorithm) = asn1::open::<RequestBody>(&der).ok()?;
            let asked = body.attributes.iter().flat_map(|all| all.iter()).find(|it| it.oid == EXTENSION_REQUEST);
            let extensions = asked.and_then(|it| it.values.iter().next()).map(|it| it.decode_as()).transpose().ok()?;
            Some(Self { der, extensions: extensions.unwrap_or_default(), body, algorithm, encoding })
        };
        read().ok_or_else(|| Error::new("Could not load the certificate signing request, neither as PEM nor as DER."))
    }

    /// For one that is to be acted on.
    pub fn parse_signed(bytes: &[u8]) -> Result<Self> {
        let request = Self::parse(bytes)?;
        if !X509Req::from_der(&request.der)?.verify(&*request.public_key()?).unwrap_or(false) {
            fail!("The certificate signing request is not signed by its own key");
        }
        Ok(request)
    }

    pub fn public_key(&self) -> Result<PublicKey> {
        keys::parse_public(&self.body.public_key.to_der()?)
    }
}

/// Who signs a request, and how it is stored.
#[derive(Params)]
#[params(no_effect = "text version")]
struct Signing {
    /// The subject's key.
    private_key: Material,
    /// Decrypts it.
    #[param(secret)]
    private_key_passphrase: Phrase,
    /// The hash of the signature.
    #[param(default = "sha256", alias = "algorithm")]
    digest: Digest,
    /// How it is stored.
    #[param(default = "pem")]
    encoding: Encoding,
}

impl Signing {
    fn draft(&self, cx: &Context, declared: &Declared) -> Result<(PrivateKey, Vec<Extension>)> {
        let key = keys::load_private(cx, "private_key", &self.private_key, &self.private_key_passphrase)?;
        self.digest.algorithm(&key)?;
        let parties = Parties { cx, subject: Some(&keys::info(&key)?), issuer: None };
        Ok((key, extensions::build(&declared.0, Place::Request, parties)?))
    }

    fn make(&self, cx: &Context, subject: &Subject, declared: &Declared) -> Result<Vec<u8>> {
        let ((key, extensions), mut attributes) = (self.draft(cx, declared)?, Attributes::new());
        if !extensions.is_empty() {
            attributes.insert(Attribute::try_from(ExtensionReq(extensions))?)?;
        }
        let (subject, public_key) = (subject.0.clone(), keys::info(&key)?);
        let body = RequestBody { version: 0, subject, public_key, attributes: Some(attributes) };
        Ok(self.encoding.apply(LABEL, &self.digest.sign(&body, &key)?))
    }
}

/// Makes a certificate signing request.
#[function("x509.create_csr", lenient)]
fn create_csr(
    cx: &Scope,
    #[param(flatten)] signing: Signing,
    #[param(flatten)] delivery: Delivery,
    #[param(flatten)] subject: Subject,
    #[param(flatten)] declared: Declared,
) -> Result<Value> {
    delivery.deliver(cx, "CSR", &signing.make(cx, &subject, &declared)?, false)
}

/// A certificate signing request in another encoding.
#[function("x509.encode_csr")]
fn encode_csr(
    cx: &Context,
    csr: Material,
    #[param(default = "pem")] encoding: Encoding,
    #[param(default)] raw: bool,
) -> Result<Value> {
    Ok(pem::returned(&encoding.apply(LABEL, &csr.load(cx, "csr", Request::parse)?.der), raw))
}

/// Keeps a certificate signing request. The extensions that only an issuer sets are left out, with a warning.
#[derive(Params)]
#[params(lenient)]
pub struct Managed {
    /// The file's absolute path.
    name: String,
    #[param(flatten)]
    signing: Signing,
    #[param(flatten)]
    subject: Subject,
    #[param(flatten)]
    declared: Declared,
    #[param(flatten)]
    placement: Placement,
}

impl Managed {
    fn judge(&self, cx: &Context, found: Option<&[u8]>) -> Result<Verdict> {
        let signing = &self.signing;
        if let Some(verdict) = Verdict::awaiting(cx, [&signing.private_key]) {
            return Ok(verdict);
        }
        let (key, extensions) = signing.draft(cx, &self.declared)?;
        let Some(Ok(found)) = found.map(Request::parse) else {
            return Ok(Verdict::of(dict! { "replaced" => &self.name }));
        };
        let changes = Dict::new();
        // Salt's first x509 module wrote such.
        if found.body.version != 0 {
            changes.insert("invalid_version", true);
        }
        signing.digest.compare(found.algorithm, &changes);
        if found.encoding != signing.encoding {
            changes.insert("encoding", signing.encoding.to_string());
        }
        if !found.public_key()?.public_eq(&key) {
            changes.insert("private_key", true);
        }
        names::compare("subject_name", &found.body.subject, &self.subject.0, &changes);
        changes
            .extend(extensions::differences(&found.extensions, &extensions).map(|it| ("extensions".into(), it.into())));
        Verdict::or_recoded(changes, &["encoding"], || Ok(signing.encoding.apply(LABEL, &found.der)))
    }
}

impl State for Managed {
    type Change = Change;

    const TAKES_CHECK_CMD: bool = true;

    fn check(&self, cx: &Context) -> Result<Check<Change>> {
        let sort = Sort { noun: "certificate signing request", mode: None };
        self.placement.check(cx, &self.name, sort, |found| self.judge(cx, found))
    }

    fn apply(&self, change: Change, cx: &Context, host: Writer) -> Result<Report> {
        change.apply(host, || self.signing.make(cx, &self.subject, &self.declared))
    }
}
