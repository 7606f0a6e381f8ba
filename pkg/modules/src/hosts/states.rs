use std::net::IpAddr;

use zester_state::prelude::*;

use super::table::Hosts;
use zester_kit::edit::{Rewrite, require_one_line};

/// Gives addresses a name in the hosts file.
#[derive(Params)]
pub struct Present {
    /// The host name.
    name: String,
    /// Its addresses.
    ip: Vec<String>,
    /// A comment for their lines.
    #[param(default)]
    comment: String,
    /// Take the name away from all other addresses.
    #[param(default)]
    clean: bool,
}

/// Takes a name away from addresses in the hosts file.
#[derive(Params)]
pub struct Absent {
    /// The host name.
    name: String,
    /// The addresses.
    ip: Vec<String>,
}

/// Gives an address exactly these names in the hosts file.
#[derive(Params)]
pub struct Only {
    /// The address.
    name: String,
    /// Its names. With none, the address is removed.
    hostnames: Vec<String>,
}

fn validate(name: &str, address: &str) -> Result<()> {
    let (plain, zone) = address.split_once('%').unwrap_or((address, ""));
    if plain.parse::<IpAddr>().is_err() || zone.contains(char::is_whitespace) || zone.contains(['#', '\0']) {
        fail!("Invalid IP Address for {name} ({address})");
    } else if name.contains(['\n', '\r', '\0', '#']) {
        fail!("A host name cannot hold a line break or a '#'");
    }
    Ok(())
}

/// What a `host.present` has to say, before and after.
#[derive(Default)]
struct Account {
    previews: Vec<String>,
    comments: Vec<String>,
    changes: Dict,
}

impl Account {
    fn record(&mut self, kind: &str, address: &str, what: &str, preview: String, done: String) {
        let of_kind = self.changes.get(kind).and_then(|it| it.as_dict().cloned()).unwrap_or_default();
        of_kind.insert(address, vec![what]);
        self.changes.insert(kind, of_kind);
        self.previews.push(preview);
        self.comments.push(done);
    }
}

impl Present {
    fn add(&self, cx: &Context, hosts: &mut Hosts, address: &str, account: &mut Account) {
        let Self { name, comment, .. } = self;
        let entry = hosts.entries().into_iter().find(|entry| entry.is_for(address));
        let has = |word: &str| entry.as_ref().is_some_and(|entry| entry.names.iter().any(|it| it == word));
        if cx.differs(address, name.split_whitespace().all(has), true) {
            hosts.update(address, |entry| entry.names.push(name.clone()));
            let (preview, done) =
                (format!("Host {name} ({address}) would be added"), format!("Added host {name} ({address})"));
            account.record("added", address, name, preview, done);
        } else {
            account.comments.push(format!("Host {name} ({address}) already present"));
        }
        let present = entry.and_then(|entry| entry.comment).unwrap_or_default();
        if !comment.is_empty() && cx.differs("comment", present.as_str(), comment.trim()) {
            hosts.update(address, |entry| entry.comment = Some(comment.trim().to_owned()));
            let preview = format!("Comment for {address} ({comment}) would be added");
            account.record(
                "comment_added",
                address,
                comment,
                preview,
                format!("Set comment for host {address} ({comment})"),
            );
        }
    }
}

impl State for Present {
    type Change = Rewrite;

    fn check(&self, cx: &Context) -> Result<Check<Rewrite>> {
        let (mut hosts, mut account, name) = (Hosts::read(cx)?, Account::default(), &self.name);
        require_one_line("A comment", self.comment.trim())?;
        for address in &self.ip {
            validate(name, address)?;
            self.add(cx, &mut hosts, address, &mut account);
        }
        let holders = hosts.entries().into_iter().filter(|entry| entry.names.contains(name));
        for other in holders.filter_map(|entry| entry.address).filter(|address| !self.ip.contains(address)) {
            if self.clean && cx.differs(&other, true, false) {
                hosts.remove(&other, name);
                let preview = format!("Host {name} ({other}) would be removed");
                account.record("removed", &other, name, preview, format!("Removed host {name} ({other})"));
            } else {
                cx.warn(format!("Host {name} present for IP address {other}. Set 'clean' to True, or add it to 'ip'."));
            }
        }
        let done = Report::new(account.comments.join("\n"), account.changes);
        Ok(Rewrite::proposed(hosts.edit()?, account.previews.join("\n"), done))
    }

    fn apply(&self, rewrite: Rewrite, _: &Context, host: Writer) -> Result<Report> {
        rewrite.perform(host)
    }
}

impl State for Absent {
    type Change = Rewrite;

    fn check(&self, cx: &Context) -> Result<Check<Rewrite>> {
        let (mut hosts, name) = (Hosts::read(cx)?, &self.name);
        let (mut previews, mut comments) = (Vec::new(), Vec::new());
        for address in &self.ip {
            if cx.differs(address, hosts.names(address).contains(name), false) {
                hosts.remove(address, name);
                previews.push(format!("Host {name} ({address}) needs to be removed"));
                comments.push(format!("Removed host {name} ({address})"));
            } else {
                comments.push(format!("Host {name} ({address}) already absent"));
            }
        }
        let done = Report::new(comments.join("\n"), dict! { "host" => name });
        Ok(Rewrite::proposed(hosts.edit()?, previews.join("\n"), done))
    }

    fn apply(&self, rewrite: Rewrite, _: &Context, host: Writer) -> Result<Report> {
        rewrite.perform(host)
    }
}

impl State for Only {
    type Change = Rewrite;

    fn check(&self, cx: &Context) -> Result<Check<Rewrite>> {
        let (mut hosts, address) = (Hosts::read(cx)?, &self.name);
        let old = hosts.names(address).join(" ");
        let new = self.hostnames.iter().flat_map(|name| name.split_whitespace()).collect::<Vec<_>>().join(" ");
        if !cx.differs("hostnames", &old, &new) {
            return Ok(Check::holds(format!("IP address {address} already set to \"{new}\"")));
        } else if !new.is_empty() {
            validate(&new, address)?;
        }
        hosts.set(address, &new);
        let change = format!("{address} from \"{old}\" to \"{new}\"");
        let changes = dict! { address => dict! { "old" => old, "new" => new } };
        let done = Report::new(format!("successfully changed {change}"), changes);
        Ok(Rewrite::proposed(hosts.edit()?, format!("Would change {change}"), done))
    }

    fn apply(&self, rewrite: Rewrite, _: &Context, host: Writer) -> Result<Report> {
        rewrite.perform(host)
    }
}
