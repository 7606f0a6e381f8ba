//! A certificate, and the files that hold one with its chain: PEM, DER, PKCS #7 and PKCS #12.

use der::asn1::{Any, ObjectIdentifier, SetOfVec};
use der::{Decode, Encode, Sequence};
use openssl::hash::MessageDigest;
use openssl::nid::Nid;
use openssl::pkcs7::Pkcs7;
use openssl::pkcs12::{Pkcs12, Pkcs12Builder};
use openssl::pkey::{HasPublic, PKeyRef};
use openssl::stack::Stack;
use openssl::x509::X509;
use zester_state::prelude::*;

use super::asn1::{self, CertificateBody, oid};
use super::keys::{self, PrivateKey, PublicKey};
use super::material::{self, Material, Phrase};
use super::pem;

pub const LABEL: &str = "CERTIFICATE";
const ROUNDS: u32 = 20_000;
/// OpenSSL's word for no encryption.
const PLAIN: Nid = Nid::from_raw(-1);

choices!(
    pub enum Encoding {
        Pem = "pem",
        Der = "der",
        Pkcs7Pem = "pkcs7_pem",
        Pkcs7Der = "pkcs7_der",
        Pkcs12 = "pkcs12",
    }
);

pub struct Certificate {
    pub der: Vec<u8>,
    pub body: CertificateBody,
    pub algorithm: ObjectIdentifier,
}

impl Certificate {
    pub fn new(der: Vec<u8>) -> Result<Self> {
        let opened = asn1::open(&der).map_err(|error| Error::from(error).context("Could not load the certificate"));
        opened.map(|(body, algorithm)| Self { der, body, algorithm })
    }

    /// The first of a chain.
    pub fn parse(bytes: &[u8], passphrase: &Phrase) -> Result<Self> {
        match Bundle::parse(bytes, passphrase) {
            Ok(bundle) => Self::new(bundle.first),
            Err(Unreadable::WrongPassphrase) => fail!("Bad decrypt - is the password correct?"),
            Err(Unreadable::NoCertificate) => {
                fail!("Could not load the certificate, neither as PEM, DER, PKCS#7 nor PKCS#12.")
            }
        }
    }

    pub fn load(cx: &Context, argument: &str, given: &Material) -> Result<Self> {
        given.load(cx, argument, |bytes| Self::parse(bytes, &Phrase::default()))
    }

    pub fn public_key(&self) -> Result<PublicKey> {
        keys::parse_public(&self.body.public_key.to_der()?)
    }

    pub fn is_signed_by<T: HasPublic>(&self, key: &PKeyRef<T>) -> Result<bool> {
        // OpenSSL calls a key of another kind an error.
        Ok(X509::from_der(&self.der)?.verify(key).unwrap_or(false))
    }

    pub fn require_key(&self, key: &PrivateKey) -> Result<()> {
        if !self.public_key()?.public_eq(key) {
            fail!("Signing private key does not match the certificate's public key");
        }
        Ok(())
    }
}

/// What a file holds. The certificates are in DER.
pub struct Bundle {
    pub first: Vec<u8>,
    pub chain: Vec<Vec<u8>>,
    pub encoding: Encoding,
    pub friendly_name: Option<Vec<u8>>,
}

pub enum Unreadable {
    WrongPassphrase,
    NoCertificate,
}

fn in_pkcs7(der: &[u8]) -> Option<Vec<X509>> {
    Some(Pkcs7::from_der(der).ok()?.signed()?.certificates()?.iter().map(ToOwned::to_owned).collect())
}

impl Bundle {
    pub fn parse(bytes: &[u8], passphrase: &Phrase) -> std::result::Result<Self, Unreadable> {
        let (encoding, all) = if material::holds(bytes, "-----BEGIN PKCS7") {
            (Encoding::Pkcs7Pem, pem::contents(bytes, "PKCS7").first().and_then(|der| in_pkcs7(der)))
        } else if material::is_pem(bytes) {
            (Encoding::Pem, pem::contents(bytes, LABEL).iter().map(|der| X509::from_der(der).ok()).collect())
        } else if let Ok(container) = Pkcs12::from_der(bytes) {
            let opened = container.parse2(passphrase.text()).map_err(|_| Unreadable::WrongPassphrase)?;
            (Encoding::Pkcs12, Some(opened.cert.into_iter().chain(opened.ca.into_iter().flatten()).collect()))
        } else if let Ok(only) = X509::from_der(bytes) {
            (Encoding::Der, Some(vec![only]))
        } else {
            (Encoding::Pkcs7Der, in_pkcs7(bytes))
        };
        let all: Vec<X509> = all.unwrap_or_default();
        let mut ders = all.iter().filter_map(|certificate| certificate.to_der().ok());
        let friendly_name = all.first().and_then(|first| first.alias()).map(<[u8]>::to_vec);
        Ok(Self {
            first: ders.next().ok_or(Unreadable::NoCertificate)?,
            chain: ders.collect(),
            encoding,
            friendly_name,
        })
    }
}

#[derive(Sequence)]
struct NoContent {
    kind: ObjectIdentifier,
}

/// PKCS #7's `SignedData`, with nothing signed.
#[derive(Sequence)]
struct OnlyCertificates {
    version: u8,
    digests: SetOfVec<Any>,
    content: NoContent,
    /// Not a set, which would be sorted.
    #[asn1(context_specific = "0", tag_mode = "IMPLICIT")]
    certificates: Vec<Any>,
    signers: SetOfVec<Any>,
}

#[derive(Sequence)]
struct ContentInfo {
    kind: ObjectIdentifier,
    #[asn1(context_specific = "0", tag_mode = "EXPLICIT")]
    content: OnlyCertificates,
}

fn pkcs7<'a>(all: impl Iterator<Item = &'a [u8]>) -> der::Result<Vec<u8>> {
    let content = OnlyCertificates {
        version: 1,
        digests: SetOfVec::new(),
        content: NoContent { kind: oid("1.2.840.113549.1.7.1") },
        certificates: all.map(Any::from_der).collect::<der::Result<_>>()?,
        signers: SetOfVec::new(),
    };
    ContentInfo { kind: oid("1.2.840.113549.1.7.2"), content }.to_der()
}

/// Finishes a PKCS #12 file.
pub fn seal(builder: &mut Pkcs12Builder, passphrase: &Phrase, is_for_old_programs: bool) -> Result<Vec<u8>> {
    let (cipher, digest) = match (passphrase.given(), is_for_old_programs) {
        (None, _) => (PLAIN, MessageDigest::sha256()),
        (Some(_), true) => (Nid::PBE_WITHSHA1AND3_KEY_TRIPLEDES_CBC, MessageDigest::sha1()),
        (Some(_), false) => (Nid::AES_256_CBC, MessageDigest::sha256()),
    };
    builder.key_algorithm(cipher).cert_algorithm(cipher).key_iter(ROUNDS).mac_md(digest);
    Ok(builder.build2(passphrase.text())?.to_der()?)
}

/// How PKCS #12 is written.
#[derive(Params)]
pub struct Sealing {
    /// Encrypts a `pkcs12` file.
    #[param(secret)]
    pub pkcs12_passphrase: Phrase,
    /// Encrypt it with 3DES and SHA-1, which old programs need.
    #[param(default)]
    pkcs12_encryption_compat: bool,
    /// The certificate's name in it.
    pub pkcs12_friendlyname: Phrase,
}

/// How a certificate is stored.
#[derive(Params)]
pub struct Packing {
    /// `pkcs12` holds the private key too.
    #[param(default = "pem")]
    pub encoding: Encoding,
    /// Certificates to put after it, such as those of its chain.
    #[param(default)]
    pub append_certs: Vec<Material>,
    #[param(flatten)]
    pub sealing: Sealing,
}

impl Packing {
    /// What is appended, once it is known that this packing can be made.
    pub fn chain(&self, cx: &Context, has_key: bool) -> Result<Vec<Vec<u8>>> {
        if self.encoding == Encoding::Der && !self.append_certs.is_empty() {
            fail!("Cannot encode a certificate chain in DER");
        } else if self.encoding == Encoding::Pkcs12 && !has_key {
            fail!("Creating a PKCS12-encoded certificate without embedded private key is unsupported");
        }
        self.append_certs.iter().map(|given| Ok(Certificate::load(cx, "append_certs", given)?.der)).collect()
    }

    pub fn pack(&self, cx: &Context, first: &[u8], key: Option<&PrivateKey>) -> Result<Vec<u8>> {
        let chain = self.chain(cx, key.is_some())?;
        let all = [first].into_iter().chain(chain.iter().map(Vec::as_slice));
        Ok(match self.encoding {
            Encoding::Der => first.to_vec(),
            Encoding::Pem => all.map(|der| pem::armour(LABEL, der)).collect::<Vec<_>>().join("\n").into_bytes(),
            Encoding::Pkcs7Der => pkcs7(all)?,
            Encoding::Pkcs7Pem => pem::armour("PKCS7", &pkcs7(all)?).into_bytes(),
            Encoding::Pkcs12 => {
                let (mut builder, mut others, sealing) = (Pkcs12::builder(), Stack::new()?, &self.sealing);
                chain.iter().try_for_each(|der| others.push(X509::from_der(der)?))?;
                builder.cert(&*X509::from_der(first)?).ca(others);
                key.map(|key| builder.pkey(key));
                sealing.pkcs12_friendlyname.given().map(|name| builder.name(name));
                seal(&mut builder, &sealing.pkcs12_passphrase, sealing.pkcs12_encryption_compat)?
            }
        })
    }
}

/// A certificate in another encoding, or with a chain.
#[function("x509.encode_certificate")]
#[expect(clippy::too_many_arguments, reason = "they are Salt's, in its order")]
fn encode_certificate(
    cx: &Context,
    certificate: Material,
    #[param(default = "pem")] encoding: Encoding,
    #[param(default)] append_certs: Vec<Material>,
    /// Goes into a `pkcs12` file.
    private_key: Option<Material>,
    #[param(secret)] private_key_passphrase: Phrase,
    #[param(flatten)] sealing: Sealing,
    #[param(default)] raw: bool,
) -> Result<Value> {
    if encoding != Encoding::Pkcs12 && private_key.is_some() {
        fail!("Embedding private keys is only supported for pkcs12 encoding");
    }
    let key =
        private_key.map(|key| keys::load_private(cx, "private_key", &key, &private_key_passphrase)).transpose()?;
    let first = Certificate::load(cx, "certificate", &certificate)?.der;
    Ok(pem::returned(&Packing { encoding, append_certs, sealing }.pack(cx, &first, key.as_ref())?, raw))
}
