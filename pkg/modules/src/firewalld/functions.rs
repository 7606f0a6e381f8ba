//! Those that change something give `firewall-cmd`'s word for it, `success`.

use zester_state::Function;
use zester_state::prelude::*;

use super::items::{List, descriptions, forward_port, forward_port_as};
use super::tool::{self, Running};

#[rustfmt::skip]
pub const ALL: &[Function] = &[
    VERSION, RELOAD_RULES, MAKE_PERMANENT, DEFAULT_ZONE, SET_DEFAULT_ZONE,
    GET_ZONES, LIST_ZONES, LIST_ALL, NEW_ZONE, DELETE_ZONE,
    GET_SERVICES, NEW_SERVICE, DELETE_SERVICE, LIST_SERVICES, ADD_SERVICE, REMOVE_SERVICE,
    GET_SERVICE_PORTS, ADD_SERVICE_PORT, REMOVE_SERVICE_PORT,
    GET_SERVICE_PROTOCOLS, ADD_SERVICE_PROTOCOL, REMOVE_SERVICE_PROTOCOL,
    GET_MASQUERADE, ADD_MASQUERADE, REMOVE_MASQUERADE,
    LIST_PORTS, ADD_PORT, REMOVE_PORT, LIST_PORT_FWD, ADD_PORT_FWD, REMOVE_PORT_FWD,
    GET_ICMP_TYPES, LIST_ICMP_BLOCK, BLOCK_ICMP, ALLOW_ICMP,
    GET_INTERFACES, ADD_INTERFACE, REMOVE_INTERFACE, GET_SOURCES, ADD_SOURCE, REMOVE_SOURCE,
    GET_RICH_RULES, ADD_RICH_RULE, REMOVE_RICH_RULE,
];

#[derive(Params)]
struct Which {
    /// The permanent configuration, which is in force from the next reload, and not the running one.
    #[param(default = true)]
    permanent: bool,
}

fn permanently(cx: &Scope, arguments: &[impl AsRef<str>]) -> Result<String> {
    let host = cx.writer()?;
    Ok(tool::permanently(host, || tool::run(host, arguments))?)
}

impl Which {
    fn arguments(&self, zone: Option<&str>, last: &str) -> Vec<String> {
        let zone = zone.filter(|zone| !zone.is_empty()).map(|zone| format!("--zone={zone}"));
        self.permanent.then(|| "--permanent".to_owned()).into_iter().chain(zone).chain([last.to_owned()]).collect()
    }

    fn words(&self, cx: &Context, flag: &str) -> Result<Value> {
        Ok(tool::ask(&cx.host, &self.arguments(None, flag))?.split_whitespace().collect())
    }

    fn zones(&self, cx: &Context, zone: Option<&str>, flag: &str) -> Result<Dict> {
        let described = descriptions(&tool::ask(&cx.host, &self.arguments(zone, flag))?).into_iter();
        Ok(described.map(|(title, fields)| (title, fields.into_iter().collect::<Dict>())).collect())
    }

    fn items(&self, cx: &Context, zone: Option<&str>, list: List) -> Result<Vec<String>> {
        let described = descriptions(&tool::ask(&cx.host, &self.arguments(zone, "--list-all"))?);
        Ok(described.last().map(|zone| list.within(zone)).unwrap_or_default())
    }

    fn change(&self, cx: &Scope, zone: Option<&str>, verb: &str, list: List, item: &str) -> Result<String> {
        let arguments = self.arguments(zone, &list.flag(verb, item));
        if self.permanent {
            return permanently(cx, &arguments);
        }
        let zone = zone.filter(|zone| !zone.is_empty()).map_or_else(|| default_zone(cx), |zone| Ok(zone.into()))?;
        let host = cx.writer()?;
        Ok(host.observing(&Running { zone, list }, || tool::run(host, &arguments))?)
    }
}

/// The version of firewalld.
#[function("firewalld.version")]
fn version(cx: &Context) -> Result<String> {
    Ok(tool::ask(&cx.host, &["--version"])?)
}

/// Puts the permanent configuration in force. What only the running one had is lost.
#[function("firewalld.reload_rules")]
fn reload_rules(cx: &Scope) -> Result<String> {
    cx.writer()?.not_revertible("what only firewalld's running configuration had before its reload")?;
    Ok(tool::run(cx.writer()?, &["--reload"])?)
}

/// Makes the running configuration the permanent one.
#[function("firewalld.make_permanent")]
fn make_permanent(cx: &Scope) -> Result<String> {
    permanently(cx, &["--runtime-to-permanent"])
}

/// The default zone.
#[function("firewalld.default_zone")]
fn default_zone(cx: &Context) -> Result<String> {
    Ok(tool::ask(&cx.host, &["--get-default-zone"])?)
}

/// Sets the default zone, in both configurations.
#[function("firewalld.set_default_zone")]
fn set_default_zone(cx: &Scope, zone: String) -> Result<String> {
    permanently(cx, &[format!("--set-default-zone={zone}")])
}

/// The names of the zones.
#[function("firewalld.get_zones")]
fn get_zones(cx: &Context, #[param(flatten)] which: Which) -> Result<Value> {
    which.words(cx, "--get-zones")
}

/// The names of the services.
#[function("firewalld.get_services")]
fn get_services(cx: &Context, #[param(flatten)] which: Which) -> Result<Value> {
    which.words(cx, "--get-services")
}

/// The names of the ICMP types.
#[function("firewalld.get_icmp_types")]
fn get_icmp_types(cx: &Context, #[param(flatten)] which: Which) -> Result<Value> {
    which.words(cx, "--get-icmptypes")
}

/// Every zone, with all that it has.
#[function("firewalld.list_zones")]
fn list_zones(cx: &Context, #[param(flatten)] which: Which) -> Result<Dict> {
    which.zones(cx, None, "--list-all-zones")
}

/// A zone, or the default one, with all that it has.
#[function("firewalld.list_all")]
fn list_all(cx: &Context, zone: Option<String>, #[param(flatten)] which: Which) -> Result<Dict> {
    which.zones(cx, zone.as_deref(), "--list-all")
}

#[derive(Params)]
struct Restart {
    /// Reload afterwards.
    #[param(default = true)]
    restart: bool,
}

impl Restart {
    fn after(&self, cx: &Scope, flag: String) -> Result<String> {
        let host = cx.writer()?;
        Ok(tool::permanently(host, || {
            let said = tool::run(host, &["--permanent", &flag])?;
            if self.restart { tool::run(host, &["--reload"]) } else { Ok(said) }
        })?)
    }
}

/// Creates a zone.
#[function("firewalld.new_zone")]
fn new_zone(cx: &Scope, zone: String, #[param(flatten)] restart: Restart) -> Result<String> {
    restart.after(cx, format!("--new-zone={zone}"))
}

/// Deletes a zone.
#[function("firewalld.delete_zone")]
fn delete_zone(cx: &Scope, zone: String, #[param(flatten)] restart: Restart) -> Result<String> {
    restart.after(cx, format!("--delete-zone={zone}"))
}

/// Creates a service.
#[function("firewalld.new_service")]
fn new_service(cx: &Scope, name: String, #[param(flatten)] restart: Restart) -> Result<String> {
    restart.after(cx, format!("--new-service={name}"))
}

/// Deletes a service.
#[function("firewalld.delete_service")]
fn delete_service(cx: &Scope, name: String, #[param(flatten)] restart: Restart) -> Result<String> {
    restart.after(cx, format!("--delete-service={name}"))
}

fn of_service(cx: &Context, service: &str, flag: &str) -> Result<Value> {
    Ok(tool::ask(&cx.host, &["--permanent", &format!("--service={service}"), flag])?.split_whitespace().collect())
}

fn change_service(cx: &Scope, service: &str, flag: String) -> Result<String> {
    permanently(cx, &["--permanent", &format!("--service={service}"), &flag])
}

/// A service's ports.
#[function("firewalld.get_service_ports")]
fn get_service_ports(cx: &Context, service: String) -> Result<Value> {
    of_service(cx, &service, "--get-ports")
}

/// Adds a port to a service.
#[function("firewalld.add_service_port")]
fn add_service_port(cx: &Scope, service: String, port: String) -> Result<String> {
    change_service(cx, &service, List::Ports.flag("add", &port))
}

/// Removes a port from a service.
#[function("firewalld.remove_service_port")]
fn remove_service_port(cx: &Scope, service: String, port: String) -> Result<String> {
    change_service(cx, &service, List::Ports.flag("remove", &port))
}

/// A service's protocols.
#[function("firewalld.get_service_protocols")]
fn get_service_protocols(cx: &Context, service: String) -> Result<Value> {
    of_service(cx, &service, "--get-protocols")
}

/// Adds a protocol to a service.
#[function("firewalld.add_service_protocol")]
fn add_service_protocol(cx: &Scope, service: String, protocol: String) -> Result<String> {
    change_service(cx, &service, List::Protocols.flag("add", &protocol))
}

/// Removes a protocol from a service.
#[function("firewalld.remove_service_protocol")]
fn remove_service_protocol(cx: &Scope, service: String, protocol: String) -> Result<String> {
    change_service(cx, &service, List::Protocols.flag("remove", &protocol))
}

/// The services of a zone, or of the default one.
#[function("firewalld.list_services")]
fn list_services(cx: &Context, zone: Option<String>, #[param(flatten)] which: Which) -> Result<Vec<String>> {
    which.items(cx, zone.as_deref(), List::Services)
}

/// Adds a service to a zone, or to the default one.
#[function("firewalld.add_service")]
fn add_service(cx: &Scope, service: String, zone: Option<String>, #[param(flatten)] which: Which) -> Result<String> {
    which.change(cx, zone.as_deref(), "add", List::Services, &service)
}

/// Removes a service from a zone, or from the default one.
#[function("firewalld.remove_service")]
fn remove_service(cx: &Scope, service: String, zone: Option<String>, #[param(flatten)] which: Which) -> Result<String> {
    which.change(cx, zone.as_deref(), "remove", List::Services, &service)
}

/// Whether a zone, or the default one, masquerades.
#[function("firewalld.get_masquerade")]
fn get_masquerade(cx: &Context, zone: Option<String>, #[param(flatten)] which: Which) -> Result<bool> {
    Ok(!which.items(cx, zone.as_deref(), List::Masquerade)?.is_empty())
}

/// Has a zone, or the default one, masquerade.
#[function("firewalld.add_masquerade")]
fn add_masquerade(cx: &Scope, zone: Option<String>, #[param(flatten)] which: Which) -> Result<String> {
    which.change(cx, zone.as_deref(), "add", List::Masquerade, "")
}

/// Stops a zone, or the default one, from masquerading.
#[function("firewalld.remove_masquerade")]
fn remove_masquerade(cx: &Scope, zone: Option<String>, #[param(flatten)] which: Which) -> Result<String> {
    which.change(cx, zone.as_deref(), "remove", List::Masquerade, "")
}

#[derive(Params)]
struct Opening {
    #[param(flatten)]
    which: Which,
    /// Also have the zone masquerade.
    #[param(default)]
    force_masquerade: bool,
}

impl Opening {
    fn add(&self, cx: &Scope, zone: &str, list: List, item: &str) -> Result<String> {
        if self.force_masquerade {
            self.which.change(cx, Some(zone), "add", List::Masquerade, "")?;
        }
        self.which.change(cx, Some(zone), "add", list, item)
    }
}

/// A zone's open ports.
#[function("firewalld.list_ports")]
fn list_ports(cx: &Context, zone: String, #[param(flatten)] which: Which) -> Result<Vec<String>> {
    which.items(cx, Some(&zone), List::Ports)
}

/// Opens a port, such as `443/tcp`.
#[function("firewalld.add_port")]
fn add_port(cx: &Scope, zone: String, port: String, #[param(flatten)] opening: Opening) -> Result<String> {
    opening.add(cx, &zone, List::Ports, &port)
}

/// Closes a port.
#[function("firewalld.remove_port")]
fn remove_port(cx: &Scope, zone: String, port: String, #[param(flatten)] which: Which) -> Result<String> {
    which.change(cx, Some(&zone), "remove", List::Ports, &port)
}

#[derive(Params)]
struct Forwarding {
    /// The port that packets come to.
    src: String,
    /// The port that they go on to.
    dest: String,
    /// The protocol.
    #[param(default = "tcp")]
    proto: String,
    /// The address that they go on to. The default is the host's own.
    #[param(default)]
    dstaddr: String,
}

impl Forwarding {
    fn item(&self) -> String {
        forward_port(&self.src, &self.dest, &self.proto, &self.dstaddr)
    }
}

/// A zone's forwarded ports.
#[function("firewalld.list_port_fwd")]
fn list_port_fwd(cx: &Context, zone: String, #[param(flatten)] which: Which) -> Result<Vec<Dict>> {
    let keys = ["Source port", "Protocol", "Destination port", "Destination address"];
    Ok(which.items(cx, Some(&zone), List::ForwardPorts)?.iter().map(|item| forward_port_as(keys, item)).collect())
}

/// Forwards a port.
#[function("firewalld.add_port_fwd")]
fn add_port_fwd(
    cx: &Scope,
    zone: String,
    #[param(flatten)] forwarding: Forwarding,
    #[param(flatten)] opening: Opening,
) -> Result<String> {
    opening.add(cx, &zone, List::ForwardPorts, &forwarding.item())
}

/// Stops forwarding a port.
#[function("firewalld.remove_port_fwd")]
fn remove_port_fwd(
    cx: &Scope,
    zone: String,
    #[param(flatten)] forwarding: Forwarding,
    #[param(flatten)] which: Which,
) -> Result<String> {
    which.change(cx, Some(&zone), "remove", List::ForwardPorts, &forwarding.item())
}

/// The ICMP types that a zone blocks.
#[function("firewalld.list_icmp_block")]
fn list_icmp_block(cx: &Context, zone: String, #[param(flatten)] which: Which) -> Result<Vec<String>> {
    which.items(cx, Some(&zone), List::IcmpBlocks)
}

/// Blocks an ICMP type.
#[function("firewalld.block_icmp")]
fn block_icmp(cx: &Scope, zone: String, icmp: String, #[param(flatten)] which: Which) -> Result<String> {
    which.change(cx, Some(&zone), "add", List::IcmpBlocks, &icmp)
}

/// Stops blocking an ICMP type.
#[function("firewalld.allow_icmp")]
fn allow_icmp(cx: &Scope, zone: String, icmp: String, #[param(flatten)] which: Which) -> Result<String> {
    which.change(cx, Some(&zone), "remove", List::IcmpBlocks, &icmp)
}

/// A zone's interfaces.
#[function("firewalld.get_interfaces")]
fn get_interfaces(cx: &Context, zone: String, #[param(flatten)] which: Which) -> Result<Vec<String>> {
    which.items(cx, Some(&zone), List::Interfaces)
}

/// Adds an interface to a zone.
#[function("firewalld.add_interface")]
fn add_interface(cx: &Scope, zone: String, interface: String, #[param(flatten)] which: Which) -> Result<String> {
    which.change(cx, Some(&zone), "add", List::Interfaces, &interface)
}

/// Removes an interface from a zone.
#[function("firewalld.remove_interface")]
fn remove_interface(cx: &Scope, zone: String, interface: String, #[param(flatten)] which: Which) -> Result<String> {
    which.change(cx, Some(&zone), "remove", List::Interfaces, &interface)
}

/// A zone's sources.
#[function("firewalld.get_sources")]
fn get_sources(cx: &Context, zone: String, #[param(flatten)] which: Which) -> Result<Vec<String>> {
    which.items(cx, Some(&zone), List::Sources)
}

/// Adds an address or a network to a zone.
#[function("firewalld.add_source")]
fn add_source(cx: &Scope, zone: String, source: String, #[param(flatten)] which: Which) -> Result<String> {
    which.change(cx, Some(&zone), "add", List::Sources, &source)
}

/// Removes an address or a network from a zone.
#[function("firewalld.remove_source")]
fn remove_source(cx: &Scope, zone: String, source: String, #[param(flatten)] which: Which) -> Result<String> {
    which.change(cx, Some(&zone), "remove", List::Sources, &source)
}

/// A zone's rich rules.
#[function("firewalld.get_rich_rules")]
fn get_rich_rules(cx: &Context, zone: String, #[param(flatten)] which: Which) -> Result<Vec<String>> {
    which.items(cx, Some(&zone), List::RichRules)
}

/// Adds a rich rule to a zone.
#[function("firewalld.add_rich_rule")]
fn add_rich_rule(cx: &Scope, zone: String, rule: String, #[param(flatten)] which: Which) -> Result<String> {
    which.change(cx, Some(&zone), "add", List::RichRules, &rule)
}

/// Removes a rich rule from a zone.
#[function("firewalld.remove_rich_rule")]
fn remove_rich_rule(cx: &Scope, zone: String, rule: String, #[param(flatten)] which: Which) -> Result<String> {
    which.change(cx, Some(&zone), "remove", List::RichRules, &rule)
}
