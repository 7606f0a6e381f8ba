use zester_state::Mode;
use zester_state::prelude::*;

use super::asn1::{Moment, items, show_serial};
use super::certificates::{Draft, Order};
use super::containers::{Bundle, Certificate, Encoding, Packing, Unreadable};
use super::placement::{Change, Placement, Sort, Verdict};
use super::policy::{Application, Terms};
use super::{extensions, names};

/// Keeps a certificate, and issues a new one when it is about to end or says something else. A new encoding or chain
/// keeps the certificate itself.
#[derive(Params)]
#[params(lenient)]
pub struct Managed {
    /// The file's absolute path.
    name: String,
    /// Renew it once it has fewer days left. With 0 it is renewed when it has ended.
    #[param(default = 90)]
    days_remaining: i64,
    /// The minion that signs it. The master's `peer` has to allow `x509.sign_remote_certificate`.
    ca_server: Option<String>,
    /// An entry of `x509_signing_policies` on the signing host, whose values win over these.
    signing_policy: Option<String>,
    #[param(flatten)]
    packing: Packing,
    #[param(flatten)]
    terms: Terms,
    #[param(flatten)]
    placement: Placement,
}

impl Managed {
    fn application(&self) -> Application<'_> {
        let (ca_server, policy) = (self.ca_server.as_deref(), self.signing_policy.as_deref());
        Application { ca_server: ca_server.filter(|name| !name.is_empty()), policy, terms: &self.terms }
    }

    fn differences(&self, found: &Certificate, order: &Order, draft: &Draft) -> Result<Dict> {
        let (body, changes) = (&found.body, Dict::new());
        if Moment::from(body.validity.not_after) < Moment::in_days(self.days_remaining) {
            changes.insert("expiration", true);
        }
        order.digest.compare(found.algorithm, &changes);
        if let Some(serial) = order.serial_number.as_ref().filter(|serial| serial.0 != body.serial) {
            changes.insert("serial_number", show_serial(serial.0.as_bytes()));
        }
        if !found.public_key()?.public_eq(&draft.public_key) {
            changes.insert("private_key", true);
        }
        if let Some(issuer) = &draft.signing_cert
            && !found.is_signed_by(&*issuer.public_key()?)?
        {
            changes.insert("signing_private_key", true);
        }
        names::compare("subject_name", &body.subject, &draft.subject, &changes);
        names::compare("issuer_name", &body.issuer, &draft.issuer, &changes);
        let extensions = extensions::differences(items(&body.extensions), &draft.extensions);
        changes.extend(extensions.map(|it| ("extensions".into(), it.into())));
        Ok(changes)
    }

    fn judge(&self, cx: &Context, found: Option<&[u8]>) -> Result<Verdict> {
        let (application, packing) = (self.application(), &self.packing);
        // The signing minion may be set up by the same run of a new site.
        if application.ca_server.is_some() && found.is_none() && cx.mode() != Mode::Apply {
            return Ok(Verdict::awaiting(cx, application.own_order(cx)?.inputs()).unwrap_or_default());
        }
        let order = application.order(cx)?;
        if let Some(verdict) = Verdict::awaiting(cx, order.inputs().chain(&packing.append_certs)) {
            return Ok(verdict);
        }
        let draft = order.draft(cx)?;
        let chain = packing.chain(cx, draft.private_key.is_some())?;
        let bundle = match found.map(|bytes| Bundle::parse(bytes, &packing.sealing.pkcs12_passphrase)) {
            Some(Ok(bundle)) => bundle,
            Some(Err(Unreadable::WrongPassphrase)) => return Ok(Verdict::of(dict! { "pkcs12_passphrase" => true })),
            _ => return order.validity().map(|_| Verdict::of(dict! { "replaced" => &self.name })),
        };
        let found = Certificate::new(bundle.first)?;
        let (changes, friendly_name) =
            (self.differences(&found, &order, &draft)?, &packing.sealing.pkcs12_friendlyname);
        if bundle.encoding != packing.encoding {
            changes.insert("encoding", packing.encoding.to_string());
        } else if bundle.encoding == Encoding::Pkcs12
            && bundle.friendly_name.unwrap_or_default() != friendly_name.text().as_bytes()
        {
            changes.insert("pkcs12_friendlyname", friendly_name.given());
        }
        if bundle.chain != chain {
            changes.insert("additional_certs", true);
        }
        let outward = ["additional_certs", "encoding", "pkcs12_friendlyname"];
        Verdict::or_recoded(changes, &outward, || packing.pack(cx, &found.der, draft.private_key.as_ref()))
    }
}

impl State for Managed {
    type Change = Change;

    const TAKES_CHECK_CMD: bool = true;

    fn review(&self, cx: &Context) -> Result<()> {
        self.application().own_order(cx).map(drop)
    }

    fn check(&self, cx: &Context) -> Result<Check<Change>> {
        self.placement.check(cx, &self.name, Sort { noun: "certificate", mode: None }, |found| self.judge(cx, found))
    }

    fn apply(&self, change: Change, cx: &Context, host: Writer) -> Result<Report> {
        change.apply(host, || {
            let (der, key) = self.application().obtain(&cx.acting(host))?;
            self.packing.pack(cx, &der, key.as_ref())
        })
    }
}
