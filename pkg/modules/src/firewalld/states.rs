//! Both states change the permanent configuration, and then reload it.

use zester_state::Mode;
use zester_state::prelude::*;

use super::items::{Description, List, forward_port, forward_port_as};
use super::tool;

/// What a zone or a service needs done.
pub struct Plan {
    name: String,
    /// Selects it: `--zone=public`.
    selector: String,
    found: Description,
    /// The arguments of each run of `firewall-cmd` before the reload.
    commands: Vec<Vec<String>>,
    /// These come last, so that nothing is closed if firewalld refuses what was to take its place.
    removals: Vec<Vec<String>>,
    becomes_default: bool,
    /// False in a preview on a host that has yet to get firewalld, or to start it.
    can_ask: bool,
    changes: Dict,
}

fn old_and_new(old: impl Into<Value>, new: impl Into<Value>) -> Dict {
    dict! { "old" => old.into(), "new" => new.into() }
}

impl Plan {
    /// `sort` is `zone` or `service`.
    fn new(cx: &Context, sort: &str, name: &str) -> Result<Self> {
        let selector = format!("--{sort}={name}");
        let (can_ask, found) = match tool::describe(&cx.host, &["--permanent", &format!("--info-{sort}={name}")]) {
            Err(error) if cx.mode() == Mode::Test && tool::is_unreachable(&error) => {
                cx.warn("This fails unless firewalld is running by then");
                (false, None)
            }
            found => (true, found?),
        };
        let (mut commands, changes) = (Vec::new(), Dict::new());
        if cx.differs("exists", found.is_some(), true) {
            commands.push(vec!["--permanent".into(), format!("--new-{sort}={name}")]);
            let zones = if can_ask && sort == "zone" {
                tool::ask(&cx.host, &["--permanent", "--get-zones"])?
            } else {
                "".into()
            };
            changes.insert(name, old_and_new(zones.split_whitespace().collect::<Value>(), name));
        }
        let found = found.unwrap_or_default();
        Ok(Self {
            name: name.into(),
            selector,
            found,
            commands,
            removals: Vec::new(),
            becomes_default: false,
            can_ask,
            changes,
        })
    }

    fn command(&self, list: List, verb: &str, items: &[String]) -> Option<Vec<String>> {
        let start = ["--permanent".to_owned(), self.selector.clone()];
        let flags = items.iter().map(|item| list.flag(verb, item));
        (!items.is_empty()).then(|| start.into_iter().chain(flags).collect())
    }

    /// Has a list hold the wanted items, and if it `prunes` no others. `key` names it in the changes.
    fn keep(&mut self, cx: &Context, (list, key): (List, &str), wanted: &[String], prunes: bool) {
        let found = list.within(&self.found);
        let (mut left, extra): (Vec<_>, Vec<_>) =
            found.iter().cloned().partition(|it| !prunes || list.covers(wanted, it));
        let kept = left.len();
        for item in wanted {
            if !list.covers(&left, item) {
                left.push(item.clone());
            }
        }
        let shown = |items: &[String]| -> Value {
            let keys = ["srcport", "protocol", "destport", "destaddr"];
            let shown =
                |it: &String| if list == List::ForwardPorts { forward_port_as(keys, it).into() } else { it.into() };
            items.iter().map(shown).collect::<Vec<Value>>().into()
        };
        let differs = !extra.is_empty() || left.len() > kept;
        if prunes || !wanted.is_empty() {
            cx.note(key, differs, || (shown(&found), shown(&left)));
        }
        if differs {
            let addition = self.command(list, "add", &left[kept..]);
            // Removing a range takes the new ports within it along.
            let repair = addition.clone().filter(|_| list == List::Ports && !extra.is_empty());
            self.removals.extend(self.command(list, "remove", &extra).into_iter().chain(repair));
            self.commands.extend(addition);
            self.changes.insert(key, old_and_new(shown(&found), shown(&left)));
        }
    }

    fn conclude(self) -> Result<Check<Self>> {
        let (name, changes) = (self.name.clone(), self.changes.clone());
        Ok(if changes.is_empty() {
            Check::holds(format!("'{name}' is already in the desired state."))
        } else {
            Check::differs(self, format!("Configuration for '{name}' will change."), changes)
        })
    }

    /// The running firewall changes only once all of the configuration has been accepted.
    fn perform(self, host: Writer) -> Result<Report> {
        tool::permanently(host, || {
            let commands = [self.commands, self.removals].concat();
            commands.iter().try_for_each(|arguments| tool::run(host, arguments).map(drop))?;
            if !commands.is_empty() {
                tool::run(host, &["--reload"])?;
            }
            let default = self.becomes_default.then(|| format!("--set-default-zone={}", self.name));
            default.map(|flag| tool::run(host, &[flag])).transpose()
        })?;
        Ok(Report::new(format!("'{}' was configured.", self.name), self.changes))
    }
}

/// `source:destination:protocol`, and perhaps `:address`.
struct Forwarding(String);

impl FromArg for Forwarding {
    fn expected() -> String {
        "a forwarding such as 80:8080:tcp or 80:80:tcp:192.0.2.1".to_owned()
    }

    fn from_arg(value: &Value) -> Option<Self> {
        let mut parts = value.as_str()?.splitn(4, ':');
        Some(Self(forward_port(parts.next()?, parts.next()?, parts.next()?, parts.next().unwrap_or_default())))
    }
}

/// Keeps a zone, with what it lets through. Each `prune_` argument removes the items that its list does not name.
#[derive(Params)]
pub struct Present {
    /// The zone.
    name: String,
    /// The ICMP types to block.
    #[param(default)]
    block_icmp: Vec<String>,
    /// Block no others.
    #[param(default)]
    prune_block_icmp: bool,
    /// Make it the default zone.
    #[param(default)]
    default: bool,
    /// Whether it masquerades. The default is to leave that.
    masquerade: Option<bool>,
    /// The ports to open, such as `22/tcp` or `8000-8100/udp`.
    #[param(default)]
    ports: Vec<String>,
    /// Close the others.
    #[param(default)]
    prune_ports: bool,
    /// The ports to forward.
    #[param(default)]
    port_fwd: Vec<Forwarding>,
    /// Forward no others.
    #[param(default)]
    prune_port_fwd: bool,
    /// The services to let through.
    #[param(default)]
    services: Vec<String>,
    /// Remove the others.
    #[param(default)]
    prune_services: bool,
    /// The interfaces that belong to it.
    #[param(default)]
    interfaces: Vec<String>,
    /// Remove the others.
    #[param(default)]
    prune_interfaces: bool,
    /// The addresses and networks that belong to it.
    #[param(default)]
    sources: Vec<String>,
    /// Remove the others.
    #[param(default)]
    prune_sources: bool,
    /// Its rich rules.
    #[param(default)]
    rich_rules: Vec<String>,
    /// Remove the others.
    #[param(default)]
    prune_rich_rules: bool,
}

impl State for Present {
    type Change = Plan;

    fn check(&self, cx: &Context) -> Result<Check<Plan>> {
        let mut plan = Plan::new(cx, "zone", &self.name)?;
        if self.default {
            let found = if plan.can_ask { tool::ask(&cx.host, &["--get-default-zone"])? } else { String::new() };
            plan.becomes_default = cx.differs("default", &found, &self.name);
            plan.changes
                .extend(plan.becomes_default.then(|| ("default".into(), old_and_new(found, &self.name).into())));
        }
        let masquerades = !List::Masquerade.within(&plan.found).is_empty();
        if let Some(wanted) = self.masquerade.filter(|wanted| cx.differs("masquerade", masquerades, *wanted)) {
            let (verb, done) = if wanted { ("add", "set") } else { ("remove", "disabled") };
            let command = plan.command(List::Masquerade, verb, &[String::new()]);
            if wanted { &mut plan.commands } else { &mut plan.removals }.extend(command);
            plan.changes.insert("masquerade", old_and_new(masquerades, format!("Masquerading successfully {done}.")));
        }
        let forwardings: Vec<_> = self.port_fwd.iter().map(|forwarding| forwarding.0.clone()).collect();
        plan.keep(cx, (List::IcmpBlocks, "icmp_types"), &self.block_icmp, self.prune_block_icmp);
        plan.keep(cx, (List::Ports, "ports"), &self.ports, self.prune_ports);
        plan.keep(cx, (List::ForwardPorts, "port_fwd"), &forwardings, self.prune_port_fwd);
        plan.keep(cx, (List::Services, "services"), &self.services, self.prune_services);
        plan.keep(cx, (List::RichRules, "rich_rules"), &self.rich_rules, self.prune_rich_rules);
        plan.keep(cx, (List::Interfaces, "interfaces"), &self.interfaces, self.prune_interfaces);
        plan.keep(cx, (List::Sources, "sources"), &self.sources, self.prune_sources);
        plan.conclude()
    }

    fn apply(&self, plan: Plan, _: &Context, host: Writer) -> Result<Report> {
        plan.perform(host)
    }
}

/// Keeps a service, with just these ports and protocols.
#[derive(Params)]
pub struct Service {
    /// The service.
    name: String,
    /// Its ports, such as `4505/tcp`.
    #[param(default)]
    ports: Vec<String>,
    /// Its protocols, such as `gre`.
    #[param(default)]
    protocols: Vec<String>,
}

impl State for Service {
    type Change = Plan;

    fn check(&self, cx: &Context) -> Result<Check<Plan>> {
        let mut plan = Plan::new(cx, "service", &self.name)?;
        plan.keep(cx, (List::Ports, "ports"), &self.ports, true);
        plan.keep(cx, (List::Protocols, "protocols"), &self.protocols, true);
        if plan.changes.len() > 1 && !["ports", "protocols"].contains(&&*self.name) {
            plan.changes.remove(&self.name);
        }
        plan.conclude()
    }

    fn apply(&self, plan: Plan, _: &Context, host: Writer) -> Result<Report> {
        plan.perform(host)
    }
}
