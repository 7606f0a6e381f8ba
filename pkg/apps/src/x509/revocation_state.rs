use zester_state::prelude::*;

use super::asn1::{ListBody, Moment, Revocation, items, show_serial};
use super::placement::{self, Placement, Sort, Verdict};
use super::revocations::{LABEL, List, Order, by_serial};
use super::{extensions, names};

/// Keeps a certificate revocation list, and signs a new one when it is nearly due or says something else.
#[derive(Params)]
pub struct Managed {
    /// The file's absolute path.
    name: String,
    #[param(flatten)]
    order: Order,
    /// Renew it once it is due in fewer days. With 0 its age never renews it.
    #[param(default = 30)]
    days_remaining: i64,
    #[param(flatten)]
    placement: Placement,
}

fn revocation_differences(found: &ListBody, wanted: &ListBody) -> Option<Dict> {
    let (old, new) = (by_serial(found), by_serial(wanted));
    let serials = |among: &ListBody, is_meant: &dyn Fn(&[u8]) -> bool| {
        let all = items(&among.revoked).iter().map(|entry| entry.serial.as_bytes());
        all.filter(|serial| is_meant(serial)).map(show_serial).collect()
    };
    let differ = |(old, new): (&&Revocation, &&Revocation)| {
        Moment::from(old.date) != new.date.into()
            || extensions::differences(items(&old.extensions), items(&new.extensions)).is_some()
    };
    extensions::three_ways(
        serials(wanted, &|serial| !old.contains_key(serial)),
        serials(wanted, &|serial| old.get(serial).zip(new.get(serial)).is_some_and(differ)),
        serials(found, &|serial| !new.contains_key(serial)),
    )
}

impl Managed {
    fn judge(&self, cx: &Context, found: Option<&List>) -> Result<Verdict> {
        let order = &self.order;
        if let Some(verdict) = Verdict::awaiting(cx, &order.inputs()) {
            return Ok(verdict);
        }
        let (wanted, key) = order.draft(cx, found, found.and_then(List::number).unwrap_or(1))?;
        let Some(found) = found else { return Ok(Verdict::of(dict! { "replaced" => &self.name })) };
        let (body, changes) = (&found.body, Dict::new());
        order.digest.compare(found.algorithm, &changes);
        if found.encoding != order.encoding {
            changes.insert("encoding", order.encoding.to_string());
        }
        let is_due = body.next_update.is_none_or(|due| Moment::from(due) < Moment::in_days(self.days_remaining));
        if is_due && self.days_remaining != 0 {
            changes.insert("expiration", true);
        }
        names::compare("issuer_name", &body.issuer, &wanted.issuer, &changes);
        if !found.is_signed_by(&key)? {
            changes.insert("public_key", true);
        }
        let lists = [
            ("revocations", revocation_differences(body, &wanted)),
            ("extensions", extensions::differences(items(&body.extensions), items(&wanted.extensions))),
        ];
        changes.extend(lists.into_iter().filter_map(|(key, differences)| Some((key.into(), differences?.into()))));
        Verdict::or_recoded(changes, &["encoding"], || Ok(order.encoding.apply(LABEL, &found.der)))
    }
}

impl State for Managed {
    /// With the list that is replaced.
    type Change = (placement::Change, Option<List>);

    const TAKES_CHECK_CMD: bool = true;

    fn check(&self, cx: &Context) -> Result<Check<Self::Change>> {
        let (sort, mut earlier) = (Sort { noun: "certificate revocation list", mode: None }, None);
        let check = self.placement.check(cx, &self.name, sort, |found| {
            earlier = found.and_then(|bytes| List::parse(bytes).ok());
            self.judge(cx, earlier.as_ref())
        })?;
        Ok(match check {
            Check::Holds(report) => Check::Holds(report),
            Check::Differs(change, preview) => Check::Differs((change, earlier), preview),
        })
    }

    fn apply(&self, (change, earlier): Self::Change, cx: &Context, host: Writer) -> Result<Report> {
        change.apply(host, || self.order.make(cx, earlier.as_ref()))
    }
}
