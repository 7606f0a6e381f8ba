//! DNS records, by `dig`.

use std::net::IpAddr;

use zester_host::facts;
use zester_host::process::Command;
use zester_pattern::Cidr;
use zester_state::Function;
use zester_state::prelude::*;

use super::probes::checked_name;

/// How many `include` and `redirect` terms one policy may lead through, by RFC 7208.
const SPF_LOOKUPS: usize = 10;

pub const FAMILY: Family = Family {
    functions: &[
        A,
        AAAA,
        CHECK_IP,
        CNAME,
        MX,
        NS,
        PTR,
        SPF,
        TXT,
        Function { name: "dig.a", ..A },
        Function { name: "dig.aaaa", ..AAAA },
        Function { name: "dig.cname", ..CNAME },
        Function { name: "dig.mx", ..MX },
        Function { name: "dig.ns", ..NS },
        Function { name: "dig.ptr", ..PTR },
        Function { name: "dig.spf", ..SPF },
        Function { name: "dnsutil.A", ..A },
        Function { name: "dnsutil.AAAA", ..AAAA },
        Function { name: "dnsutil.MX", ..MX },
        Function { name: "dnsutil.NS", ..NS },
        Function { name: "dnsutil.SPF", ..SPF },
        Function { name: "dnsutil.check_ip", ..CHECK_IP },
    ],
    rehearsed: Rehearsed::Reading(&["dig.*", "dnsutil.[A-Z]*", "dnsutil.check_ip"]),
    ..Family::EMPTY
};

/// A server that does not answer is an error: an empty list would look like a name without records.
fn ask(cx: &Context, name: &str, kind: &str, server: &Option<String>) -> Result<Vec<String>> {
    let server = server.as_deref().map(checked_name).transpose()?.map(|server| format!("@{server}"));
    let question = ["+short", "-t", kind, if kind == "PTR" { "-x" } else { "-q" }, checked_name(name)?];
    let answer = cx.host.ask(&Command::new("dig").args(server).args(question).only_reading())?.checked()?;
    Ok(answer.stdout.text().lines().filter(|line| !line.starts_with(';')).map(str::to_owned).collect())
}

fn addresses(cx: &Context, host: &str, kind: &str, server: &Option<String>) -> Result<Vec<String>> {
    let found: Vec<IpAddr> = match server {
        Some(_) => ask(cx, host, kind, server)?.iter().flat_map(|line| line.parse()).collect(),
        None => facts::addresses_of(host),
    };
    Ok(found.iter().filter(|ip| ip.is_ipv4() == (kind == "A")).map(ToString::to_string).collect())
}

/// The IPv4 addresses of a name: from the system's resolver, or by `dig` from a name server.
#[function("dig.A")]
fn a(cx: &Context, host: String, nameserver: Option<String>) -> Result<Vec<String>> {
    addresses(cx, &host, "A", &nameserver)
}

/// The IPv6 addresses of a name: from the system's resolver, or by `dig` from a name server.
#[function("dig.AAAA")]
fn aaaa(cx: &Context, host: String, nameserver: Option<String>) -> Result<Vec<String>> {
    addresses(cx, &host, "AAAA", &nameserver)
}

/// The name that a name is an alias of, or an empty string.
#[function("dig.CNAME")]
fn cname(cx: &Context, host: String, nameserver: Option<String>) -> Result<String> {
    Ok(ask(cx, &host, "CNAME", &nameserver)?.join("\n"))
}

/// The names of an address.
#[function("dig.PTR")]
fn ptr(cx: &Context, host: String, nameserver: Option<String>) -> Result<Vec<String>> {
    ask(cx, &host, "PTR", &nameserver)
}

/// The text records of a name, in their quotes.
#[function("dig.TXT")]
fn txt(cx: &Context, host: String, nameserver: Option<String>) -> Result<Vec<String>> {
    ask(cx, &host, "TXT", &nameserver)
}

/// The addresses of a domain's name servers, or without `resolve` their names.
#[function("dig.NS")]
fn ns(
    cx: &Context,
    domain: String,
    #[param(default = true)] resolve: bool,
    nameserver: Option<String>,
) -> Result<Vec<String>> {
    let names = ask(cx, &domain, "NS", &nameserver)?;
    if !resolve {
        return Ok(names);
    }
    Ok(names.iter().map(|name| addresses(cx, name, "A", &nameserver)).collect::<Result<Vec<_>>>()?.concat())
}

/// A domain's mail servers, each as its preference and its name, or with `resolve` its address.
#[function("dig.MX")]
fn mx(cx: &Context, domain: String, #[param(default)] resolve: bool, nameserver: Option<String>) -> Result<Vec<Value>> {
    let describe = |(preference, name): (&str, &str)| {
        let server = if resolve { addresses(cx, name, "A", &nameserver)?.first().cloned() } else { Some(name.into()) };
        Ok(vec![Value::from(preference), server.into()].into())
    };
    ask(cx, &domain, "MX", &nameserver)?.iter().filter_map(|line| line.split_once(' ')).map(describe).collect()
}

fn senders(
    cx: &Context,
    domain: &str,
    kind: &str,
    server: &Option<String>,
    lookups: &mut usize,
) -> Result<Vec<String>> {
    let records = ask(cx, domain, kind, server)?;
    let records = if records.is_empty() && kind == "SPF" { ask(cx, domain, "TXT", server)? } else { records };
    // A long record comes in several quoted parts.
    let policy = records.iter().map(|it| it.replace("\" \"", "").replace('"', "")).find(|it| it.starts_with("v=spf1 "));
    let mut allowed = Vec::new();
    for term in policy.iter().flat_map(|policy| policy.split(' ')) {
        match term.trim_start_matches(['+', '~']).split_once([':', '=']) {
            Some(("ip4" | "ip6", network)) if network.parse::<Cidr>().is_ok() => allowed.push(network.to_owned()),
            Some(("include" | "redirect", other)) => {
                *lookups += 1;
                if *lookups > SPF_LOOKUPS {
                    fail!("The SPF policy leads through more than {SPF_LOOKUPS} others, at {other}");
                }
                allowed.extend(senders(cx, other, "SPF", server, lookups)?);
            }
            _ => {}
        }
    }
    Ok(allowed)
}

choices!(
    enum PolicyRecord {
        Spf = "SPF",
        Txt = "TXT",
    }
);

/// The networks that a domain's SPF policy lets send its mail.
#[function("dig.SPF")]
fn spf(
    cx: &Context,
    domain: String,
    #[param(default = "SPF")] record: PolicyRecord,
    nameserver: Option<String>,
) -> Result<Vec<String>> {
    senders(cx, &domain, &record.to_string(), &nameserver, &mut 0)
}

/// Whether this is an address or a network.
#[function("dig.check_ip")]
fn check_ip(_: &Context, #[param(alias = "ip_addr")] addr: String) -> Result<bool> {
    Ok(addr.parse::<Cidr>().is_ok_and(|network| network.prefix > 0))
}
