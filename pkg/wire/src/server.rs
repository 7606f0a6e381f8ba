//! The master's end of the protocol. It touches no socket and no file.

use std::sync::OnceLock;

use zester_value::{Dict, Value, dict, msgpack};

use crate::crypto::{Algorithms, Nonce, PrivateKey, PublicKey, Signing, SymmetricKey, same_secret};
use crate::fields::pack;
use crate::{Error, Fields, Job, MinionId, PROOF_TEXT, PROTOCOL_VERSION, REFUSAL, Result};

/// All that anyone can send to the request port.
pub enum Message {
    SignIn(SignInRequest),
    Sealed(SealedRequest),
}

pub struct SignInRequest {
    pub id: MinionId,
    pub key: PublicKey,
    /// What the sender says of itself, for `autosign_grains_dir`.
    pub autosign_grains: Dict,
    nonce: Nonce,
    token: Option<Vec<u8>>,
    algorithms: Algorithms,
}

pub struct SealedRequest {
    /// Only a claim until the request is opened.
    pub claimed_id: MinionId,
    load: Value,
    algorithms: Algorithms,
}

/// A request that is proven to come from `id`.
pub struct Request {
    pub id: MinionId,
    pub command: String,
    pub fields: Fields,
    pub nonce: Nonce,
    /// The minion's clock, in Unix seconds.
    pub sent: i64,
    /// In bytes.
    pub size: usize,
    algorithms: Algorithms,
    session_key: SymmetricKey,
    minion_key: PublicKey,
}

impl Message {
    pub fn parse(data: &[u8]) -> Result<Self> {
        let outer = Fields::untrusted(data)?;
        if !outer.number("version").is_ok_and(|version: i64| version >= PROTOCOL_VERSION) {
            return Err(Error::Protocol("protocol version 3 is required: Salt 3006.12, 3007.4 or later".into()));
        }
        if outer.value("enc") == "aes" {
            let algorithms = Algorithms::from_fields(&outer)?;
            return Ok(Self::Sealed(SealedRequest {
                claimed_id: outer.parse("id")?,
                load: outer.value("load"),
                algorithms,
            }));
        }
        let load = Fields::of(outer.value("load"))?;
        if outer.value("enc") != "clear" || load.value("cmd") != "_auth" {
            return Err(Error::Protocol("only a sign-in may come unencrypted".into()));
        }
        Ok(Self::SignIn(SignInRequest {
            id: load.parse("id")?,
            nonce: load.parse("nonce")?,
            algorithms: Algorithms::from_fields(&load)?,
            token: load.bytes("token").ok(),
            autosign_grains: load.dict("autosign_grains"),
            key: PublicKey::from_pem(&load.text("pub")?)?,
        }))
    }
}

impl SealedRequest {
    /// Takes the keys of `claimed_id`. Its token never changes, so `proof` remembers it and spares later checks.
    pub fn open(
        &self,
        session_key: &SymmetricKey,
        minion_key: &PublicKey,
        proof: &OnceLock<Vec<u8>>,
    ) -> Result<Request> {
        let sealed = self.load.as_bytes().ok_or(Error::Field("load"))?;
        let fields = Fields::of(session_key.open(sealed, None)?)?;
        if fields.value("id") != self.claimed_id.as_str() {
            return Err(Error::Forged("the request's id"));
        }
        let token = fields.bytes("tok")?;
        if !proof.get().is_some_and(|proof| same_secret(proof, &token)) && !minion_key.has_sealed(PROOF_TEXT, &token) {
            return Err(Error::Forged("the request's token"));
        }
        proof.get_or_init(|| token);
        fields.0.remove("tok");
        Ok(Request {
            id: self.claimed_id.clone(),
            command: fields.text("cmd")?,
            nonce: fields.parse("nonce")?,
            sent: fields.number("ts")?,
            size: sealed.len(),
            fields,
            algorithms: self.algorithms,
            session_key: session_key.clone(),
            minion_key: minion_key.clone(),
        })
    }
}

impl Request {
    pub fn reply(&self, answer: &Value) -> Result<Vec<u8>> {
        Ok(msgpack::pack(&Value::bytes(self.session_key.seal(answer, Some(&self.nonce))?)))
    }
}

/// The reply that makes a minion sign in again.
pub fn refusal() -> Vec<u8> {
    msgpack::pack(&REFUSAL.into())
}

/// Why a sign-in yields no session.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    Pending,
    Rejected,
    Full,
}

/// The key that all minions read jobs with, and the master's word for it.
#[derive(Clone)]
pub struct PublishKey {
    key: SymmetricKey,
    seal: Vec<u8>,
}

/// What vouches for the master's key to the minions that have `verify_master_pubkey_sign`.
pub enum Voucher {
    Key(PrivateKey),
    /// In base64.
    Signature(String),
}

/// Everything that takes the master's private key. Each method costs milliseconds.
pub struct MasterKey {
    key: PrivateKey,
    /// Without a final newline: older minions compare it as text.
    public_pem: String,
    voucher: Option<Voucher>,
}

impl MasterKey {
    pub fn new(key: PrivateKey) -> Result<Self> {
        Ok(Self { public_pem: key.public()?.to_pem()?.trim_end().into(), key, voucher: None })
    }

    pub fn vouched_for_by(self, voucher: Option<Voucher>) -> Self {
        Self { voucher, ..self }
    }

    pub fn check_can_sign(&self, signing: Signing) -> Result<()> {
        self.key.sign(b"", signing).map(drop)
    }

    pub fn new_publish_key(&self) -> Result<PublishKey> {
        let key = SymmetricKey::random()?;
        Ok(PublishKey { seal: self.key.seal(key.digest().as_bytes())?, key })
    }

    pub fn refuse(&self, request: &SignInRequest, refusal: Refusal) -> Result<Vec<u8>> {
        let verdict: Value = match refusal {
            Refusal::Pending => true.into(),
            Refusal::Rejected => false.into(),
            Refusal::Full => "full".into(),
        };
        self.sign_in_reply(request, dict! { "ret" => verdict })
    }

    pub fn admit(
        &self,
        request: &SignInRequest,
        session: &SymmetricKey,
        publish: &PublishKey,
        port: u16,
    ) -> Result<Vec<u8>> {
        let encryption = request.algorithms.encryption;
        let encrypt = |secret: &[u8]| request.key.encrypt(secret, encryption).map(Value::bytes);
        let load = dict! {
            "enc" => "pub", "pub_key" => &self.public_pem, "publish_port" => port, "sig" => Value::bytes(&*publish.seal),
            "aes" => encrypt(publish.key.to_text().as_bytes())?, "session" => encrypt(session.to_text().as_bytes())?,
        };
        match &self.voucher {
            Some(Voucher::Key(key)) => {
                load.insert("pub_sig", key.vouch_for(&self.public_pem, request.algorithms.signing)?)
            }
            Some(Voucher::Signature(signature)) => load.insert("pub_sig", signature),
            None => None,
        };
        // A token made for another master's key is left out, and the minion reports that the key has changed.
        if let Some(token) = request.token.as_ref().and_then(|token| self.key.decrypt(token, encryption).ok()) {
            load.insert("token", encrypt(&token)?);
        }
        self.sign_in_reply(request, load)
    }

    fn sign_in_reply(&self, request: &SignInRequest, load: Dict) -> Result<Vec<u8>> {
        load.insert("nonce", request.nonce.as_str());
        let load = pack(load);
        let signature = self.key.sign(&load, request.algorithms.signing)?;
        Ok(pack(dict! { "enc" => "clear", "load" => Value::bytes(load), "sig" => Value::bytes(signature) }))
    }

    pub fn pillar_reply(&self, request: &Request, pillar: Dict) -> Result<Vec<u8>> {
        let key = SymmetricKey::random()?;
        let sealed_key =
            Value::bytes(request.minion_key.encrypt(key.to_text().as_bytes(), request.algorithms.encryption)?);
        let data = pack(dict! { "key" => &sealed_key, "pillar" => pillar, "nonce" => request.nonce.as_str() });
        let signature = self.key.sign(&data, request.algorithms.signing)?;
        let signed = dict! { "data" => Value::bytes(data), "sig" => Value::bytes(signature) };
        Ok(pack(dict! { "key" => sealed_key, "pillar" => Value::bytes(key.seal(&signed.into(), None)?) }))
    }

    /// Serials must rise in the order of sending for as long as `key` is in use.
    pub fn publish(&self, job: &Job, key: &PublishKey, serial: u64, signing: Signing) -> Result<Vec<u8>> {
        let load = job.to_fields();
        load.insert("serial", serial);
        let sealed = key.key.seal(&load.into(), None)?;
        let signature = Value::bytes(self.key.sign(&sealed, signing)?);
        Ok(pack(
            dict! { "enc" => "aes", "load" => Value::bytes(sealed), "sig" => signature, "sig_algo" => signing.name() },
        ))
    }
}
