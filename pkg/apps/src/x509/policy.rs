//! Signing policies, and signing on another minion.

use zester_state::prelude::*;
use zester_state::{Arguments, Signature, convert};

use super::certificates::Order;
use super::containers::{self, Certificate};
use super::keys::PrivateKey;
use super::material::Material;
use super::{names, pem};

const SETTING: &str = "x509_signing_policies";
const SECONDS_FOR_CA: u32 = 60;
const SIGNING_SECRETS: [&str; 2] = ["signing_private_key", "signing_private_key_passphrase"];
/// These would let a request read keys or write files on the signing host.
const FOR_POLICIES_ONLY: [&str; 5] =
    ["signing_private_key", "signing_private_key_passphrase", "signing_cert", "private_key", "copypath"];

/// The arguments of an [`Order`] as they were given, since a policy is merged over them before they are read.
pub struct Terms(Dict);

impl Params for Terms {
    fn signature() -> Signature {
        Order::signature()
    }

    fn parse(arguments: &mut Arguments) -> Result<Self> {
        let terms = Dict::new();
        for parameter in Order::signature().parameters {
            if parameter.is_secret {
                arguments.note_secret(parameter.names);
            }
            let value = arguments.required::<Option<Value>>(parameter.names)?;
            terms.extend(value.map(|value| (parameter.names[0].into(), value)));
        }
        Ok(Self(terms))
    }
}

/// With each name in its present spelling.
fn respelt(entries: &Dict) -> Dict {
    let parameters = Order::signature().parameters;
    let present = |key: Value| {
        let parameter = parameters.iter().find(|it| it.names.iter().any(|name| key == *name));
        parameter.map_or(key, |parameter| parameter.names[0].into())
    };
    entries.iter().map(|(key, value)| (present(key), value)).collect()
}

/// What the policy says wins. Subjects are merged if both are mappings, or both lists.
fn order(cx: &Context, terms: &Dict, policy: &Dict) -> Result<Order> {
    let merged = terms.shallow_copy();
    if names::attribute_names().any(|name| policy.contains(name)) {
        merged.remove("subject");
    }
    let subject = match (merged.get("subject"), policy.get("subject")) {
        (Some(Value::Dict(own)), Some(Value::Dict(fixed))) => {
            Some(respelt(&own).iter().chain(respelt(&fixed).iter()).collect::<Dict>().into())
        }
        (Some(Value::List(own)), Some(Value::List(fixed))) => Some(fixed.iter().chain(own.iter()).collect()),
        _ => None,
    };
    merged.extend(policy.iter().chain(subject.map(|subject| ("subject".into(), subject))));
    let mut arguments = Arguments::new("a signing policy", Vec::new(), merged.iter());
    let order = Order::parse(&mut arguments)?;
    arguments.finish(Order::signature, cx).map(|()| order)
}

/// From the pillar, or else the settings. It is empty if neither has it.
fn local(cx: &Context, name: &str) -> Result<Dict> {
    let found = match cx.pillar()?.get(SETTING).and_then(|all| all.get(name)).filter(Value::is_true) {
        None => cx.query("config.get", vec![SETTING.into()], &Dict::new())?.get(name),
        found => found,
    };
    let parts = convert::<Option<Vec<Dict>>>(&format!("{SETTING}:{name}"), &found.unwrap_or_default())?;
    Ok(respelt(&parts.iter().flatten().flat_map(Dict::iter).collect()))
}

fn ask(cx: &Context, ca_server: &str, policy: &str, terms: Dict, wants_policy: bool) -> Result<Value> {
    let arguments: Vec<Value> = vec![policy.into(), terms.into(), wants_policy.into()];
    let call = vec![ca_server.into(), "x509.sign_remote_certificate".into()];
    let answers = cx.query("publish.publish", call, &dict! { "arg" => arguments, "timeout" => SECONDS_FOR_CA })?;
    let Some(answer) = answers.as_dict().and_then(|answers| answers.values().next()) else {
        fail!("ca_server did not respond. Salt master must permit peers to call the sign_remote_certificate function.")
    };
    match (answer.get("data"), answer.get("errors").and_then(|errors| Vec::<String>::from_arg(&errors))) {
        (Some(_), Some(errors)) if !errors.is_empty() => fail!("ca_server reported errors:\n{}", errors.join("\n")),
        (Some(data), _) => Ok(data),
        (None, _) => fail!("Received invalid return value from ca_server: {answer}"),
    }
}

#[derive(Default)]
struct RemotePolicies(Dict);

/// A signing policy of this minion, or of `ca_server`, which keeps the key and its passphrase to itself.
#[function("x509.get_signing_policy")]
fn get_signing_policy(cx: &Context, signing_policy: Option<String>, ca_server: Option<String>) -> Result<Dict> {
    let Some(name) = signing_policy else { return Ok(Dict::new()) };
    let Some(ca_server) = ca_server else { return local(cx, &name) };
    let (known, key) = (cx.job_memory::<RemotePolicies>(), format!("{ca_server}\n{name}"));
    if !known.0.contains(&key) {
        let policy = respelt(&convert("the ca_server's policy", &ask(cx, &ca_server, &name, Dict::new(), true)?)?);
        if let Some(Value::Bytes(der)) = policy.get("signing_cert") {
            policy.insert("signing_cert", pem::armour(containers::LABEL, &der));
        }
        known.0.insert(&key, policy);
    }
    convert(&name, &known.0.get(&key).unwrap_or_default().deep_copy())
}

/// The asking for one certificate.
pub struct Application<'a> {
    pub ca_server: Option<&'a str>,
    pub policy: Option<&'a str>,
    pub terms: &'a Terms,
}

impl Application<'_> {
    /// Without the policy.
    pub fn own_order(&self, cx: &Context) -> Result<Order> {
        match (self.ca_server, self.policy) {
            (Some(_), None) => {
                fail!("signing_policy must be specified to request a certificate from a remote ca_server")
            }
            _ => order(cx, &self.terms.0, &Dict::new()),
        }
    }

    pub fn order(&self, cx: &Context) -> Result<Order> {
        self.own_order(cx)?;
        let policy = get_signing_policy(cx, self.policy.map(Into::into), self.ca_server.map(Into::into))?;
        if let Some(name) = self.policy.filter(|_| policy.is_empty() && self.ca_server.is_none()) {
            fail!("Neither the pillar nor the settings have the signing policy '{name}' under {SETTING}");
        }
        let terms = self.terms.0.shallow_copy();
        SIGNING_SECRETS.iter().filter(|_| self.ca_server.is_some()).for_each(|key| _ = terms.remove(key));
        match order(cx, &terms, &policy)? {
            order if order.signing_private_key.is_none() && self.ca_server.is_none() => {
                fail!("Creating a certificate locally at least requires a signing private key.")
            }
            order => Ok(order),
        }
    }

    /// Gives the certificate, and the subject's key if it is at hand. No private key leaves the host.
    pub fn obtain(&self, cx: &Scope) -> Result<(Vec<u8>, Option<PrivateKey>)> {
        let (Some(ca_server), Some(policy)) = (self.ca_server, self.policy) else { return self.order(cx)?.issue(cx) };
        let (applicant, sent) = (self.own_order(cx)?.applicant(cx)?, self.terms.0.shallow_copy());
        SIGNING_SECRETS.iter().chain(&["private_key", "private_key_passphrase"]).for_each(|key| _ = sent.remove(key));
        if let Some(key) = &applicant.public_key {
            sent.insert("public_key", Value::bytes(key.public_key_to_der()?));
        }
        sent.extend(applicant.request.map(|request| ("csr".into(), Value::bytes(request.der))));
        // Salt's default for a remote request is another.
        if !sent.contains("days_valid") && !sent.contains("not_after") {
            sent.insert("days_valid", 365);
        }
        let answer = convert::<Material>("the ca_server's answer", &ask(cx, ca_server, policy, sent, false)?)?;
        Ok((Certificate::load(cx, "ca_server did not return a certificate", &answer)?.der, applicant.private_key))
    }
}

/// A glob is matched here. Grains and pillar are the master's to match.
fn is_permitted(cx: &Context, pattern: &str, minion: &str) -> Result<bool> {
    if !pattern.contains('@') {
        return Ok(zester_pattern::glob::matches(pattern, minion));
    }
    let runner = "match.compound_matches";
    let answer = cx.query("publish.runner", vec![runner.into()], &dict! { "arg" => vec![pattern, minion] })?;
    match answer.get("res") {
        Some(matched) => Ok(matched == minion),
        None => fail!(
            "Could not check minion match for compound expression. Is this minion allowed to run `{runner}` on the master?"
        ),
    }
}

fn serve(cx: &Scope, name: &str, terms: &Dict, wants_policy: bool) -> Result<Value> {
    let policy = local(cx, name)?;
    if policy.is_empty() {
        fail!("signing_policy must be specified and defined on signing minion");
    }
    if let Some(pattern) = policy.remove("minions") {
        let Some(minion) = &cx.ticket().peer else { fail!("minion sending this request could not be identified") };
        if !is_permitted(cx, &convert::<String>("minions", &pattern)?, minion)? {
            fail!("minion not permitted to use specified signing policy");
        }
    }
    if wants_policy {
        SIGNING_SECRETS.iter().for_each(|key| _ = policy.remove(key));
        if let Some(given) = policy.get("signing_cert") {
            let certificate = Certificate::load(cx, "signing_cert", &convert("signing_cert", &given)?)?;
            policy.insert("signing_cert", Value::bytes(certificate.der));
        }
        return Ok(policy.into());
    }
    let terms: Dict = respelt(terms).iter().filter(|(key, value)| !value.is_none() && *key != "ca_server").collect();
    if let Some(key) = FOR_POLICIES_ONLY.iter().find(|key| terms.contains(key) && !policy.contains(key)) {
        fail!("Only the signing policy can set {key}");
    }
    Ok(Value::bytes(order(cx, &terms, &policy)?.issue(cx)?.0))
}

/// Signs for another minion, which calls it through `publish.publish`. Gives `data` and `errors`.
#[function("x509.sign_remote_certificate")]
fn sign_remote_certificate(
    cx: &Scope,
    signing_policy: String,
    /// Arguments of `x509.create_certificate`.
    kwargs: Dict,
    /// Give the policy, without its secrets, and sign nothing.
    #[param(default)]
    get_signing_policy_only: bool,
) -> Result<Dict> {
    let (data, errors) = match serve(cx, &signing_policy, &kwargs, get_signing_policy_only) {
        Ok(data) => (data, Vec::new()),
        Err(error) => (Value::None, vec![error.message]),
    };
    Ok(dict! { "data" => data, "errors" => errors })
}
