//! Which type each network port has.

use zester_host::process::Command;
use zester_state::prelude::*;

use super::store::{self, Step};

#[derive(Params)]
struct Address {
    /// `tcp` or `udp`, if `name` is only a label.
    protocol: Option<String>,
    /// The port or the range, if `name` is only a label.
    port: Option<String>,
}

struct Port {
    protocol: String,
    /// One number, or two with a hyphen.
    number: String,
}

impl Address {
    fn port(&self, name: &str) -> Result<Port> {
        let parse = |(protocol, number): (&str, &str)| {
            let is_valid = ["tcp", "udp", "sctp", "dccp"].contains(&protocol)
                && number.splitn(2, '-').all(|part| part.parse::<u16>().is_ok());
            is_valid.then(|| Port { protocol: protocol.into(), number: number.into() })
        };
        let given = || self.protocol.as_deref().zip(self.port.as_deref()).and_then(parse);
        let invalid =
            || Error::new(format_args!("Invalid name \"{name}\" format and protocol and port not provided or invalid"));
        name.split_once('/').and_then(parse).or_else(given).ok_or_else(invalid)
    }
}

impl Port {
    /// Its lines among those of the whole policy, or of the local changes alone.
    fn lines(&self, cx: &Context, only_local: bool) -> Result<Vec<Dict>> {
        let arguments = ["port", "--list", "--noheading", "--locallist"];
        let listing = store::listing(cx, "semanage", &arguments[..if only_local { 4 } else { 3 }])?;
        let parse = |line: &str| {
            let [kind, protocol, numbers @ ..] = &line.split_whitespace().collect::<Vec<_>>()[..] else { return None };
            let is_ours =
                *protocol == self.protocol && numbers.iter().any(|it| it.trim_end_matches(',') == self.number);
            is_ours.then(|| dict! { "sel_type" => *kind, "protocol" => *protocol, "port" => numbers.join(" ") })
        };
        Ok(listing.lines().filter_map(parse).collect())
    }

    /// A port that was given another type is listed under both, and the local one counts.
    fn found(&self, cx: &Context) -> Result<Option<Dict>> {
        let mut lines = self.lines(cx, false)?;
        if lines.len() > 1
            && let Some(local) = self.lines(cx, true)?.pop()
        {
            lines.retain(|line| line.get("sel_type") == local.get("sel_type"));
        }
        Ok(lines.pop())
    }

    fn command(&self, verb: &str, kind: Option<&str>, range: Option<&str>) -> Command {
        let flags = [("type", kind), ("range", range), ("proto", Some(&self.protocol))];
        let flags = flags.into_iter().filter_map(|(flag, value)| Some(format!("--{flag}={}", value?)));
        Command::new("semanage").args(["port", &format!("--{verb}")]).args(flags).arg(&self.number)
    }

    fn about(&self, name: &str, state: &str, kind: Option<&str>) -> String {
        let (Self { protocol, number }, kind) = (self, kind.unwrap_or("None"));
        format!(
            "SELinux policy for \"{name}\" {state} with specified sel_type \"{kind}\", protocol \"{protocol}\" and port \"{number}\"."
        )
    }
}

fn has_type(line: &Dict, kind: Option<&str>) -> bool {
    kind.is_none_or(|kind| line.get("sel_type").is_some_and(|found| found == kind))
}

/// Gives a port a type.
#[derive(Params)]
pub struct Present {
    /// The protocol and the port, such as `tcp/8080` or `udp/100-200`.
    name: String,
    /// The type.
    sel_type: String,
    #[param(flatten)]
    address: Address,
    /// The MLS range that it gets with the type.
    sel_range: Option<String>,
}

impl State for Present {
    type Change = Step;

    fn check(&self, cx: &Context) -> Result<Check<Step>> {
        let (port, kind) = (self.address.port(&self.name)?, Some(&*self.sel_type));
        let (found, about) = (port.found(cx)?, |state| port.about(&self.name, state, kind));
        if !cx.differs("sel_type", found.as_ref().and_then(|it| it.get("sel_type")), kind.map(Value::from)) {
            return Ok(Check::holds(about("already present")));
        }
        let command = port.command(if found.is_some() { "modify" } else { "add" }, kind, self.sel_range.as_deref());
        let new = dict! { "sel_type" => kind, "protocol" => &port.protocol, "port" => &port.number };
        Step::proposed(command, about("is to be set"), about("set"), dict! { "old" => found, "new" => new })
    }

    fn apply(&self, step: Step, _: &Context, host: Writer) -> Result<Report> {
        step.perform(host)
    }
}

/// Removes the type that a port was given locally.
#[derive(Params)]
pub struct Absent {
    /// The protocol and the port, such as `tcp/8080`.
    name: String,
    /// Only if it is this type.
    sel_type: Option<String>,
    #[param(flatten)]
    address: Address,
}

impl State for Absent {
    type Change = Step;

    fn check(&self, cx: &Context) -> Result<Check<Step>> {
        let (port, kind) = (self.address.port(&self.name)?, self.sel_type.as_deref());
        let about = |state| port.about(&self.name, state, kind);
        let found = port.lines(cx, true)?.pop().filter(|line| has_type(line, kind));
        if cx.differs("present", found.is_some(), false) {
            let changes = dict! { "old" => found, "new" => () };
            return Step::proposed(
                port.command("delete", None, None),
                about("is to be removed"),
                about("removed"),
                changes,
            );
        } else if kind.is_some() && port.found(cx)?.is_some_and(|line| has_type(&line, kind)) {
            fail!("{} has that type in the distribution's policy, so it can only be given another", self.name);
        }
        Ok(Check::holds(about("already absent")))
    }

    fn apply(&self, step: Step, _: &Context, host: Writer) -> Result<Report> {
        step.perform(host)
    }
}

/// The type that a port has, with all ports of that type.
#[function("selinux.port_get_policy")]
fn port_get_policy(
    cx: &Context,
    name: String,
    sel_type: Option<String>,
    #[param(flatten)] address: Address,
) -> Result<Option<Dict>> {
    Ok(address.port(&name)?.found(cx)?.filter(|line| has_type(line, sel_type.as_deref())))
}

impl Present {
    fn run(&self, cx: &Scope, verb: &str) -> Result<Dict> {
        let command = self.address.port(&self.name)?.command(verb, Some(&self.sel_type), self.sel_range.as_deref());
        Ok(store::reported(&store::change(cx.writer()?, &command)?))
    }
}

/// Gives a type to a port that has none.
#[function("selinux.port_add_policy")]
fn port_add_policy(cx: &Scope, #[param(flatten)] port: Present) -> Result<Dict> {
    port.run(cx, "add")
}

/// Gives a port another type.
#[function("selinux.port_modify_policy")]
fn port_modify_policy(cx: &Scope, #[param(flatten)] port: Present) -> Result<Dict> {
    port.run(cx, "modify")
}

/// Removes the type that a port was given locally.
#[function("selinux.port_delete_policy")]
fn port_delete_policy(cx: &Scope, name: String, #[param(flatten)] address: Address) -> Result<Dict> {
    Ok(store::reported(&store::change(cx.writer()?, &address.port(&name)?.command("delete", None, None))?))
}
