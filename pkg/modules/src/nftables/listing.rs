//! What `nft --handle list` prints of a table. Tabs show what belongs to what.

use serde::{Deserialize, Serialize};

const HANDLE: &str = " # handle ";

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Chain {
    pub name: String,
    /// The lines above its rules: its hook with the policy, and its comment.
    pub heading: Vec<String>,
    pub rules: Vec<String>,
    /// One for each rule. They do not outlast a reload, so no record has them.
    #[serde(skip)]
    pub handles: Vec<u64>,
}

impl crate::rule_order::Chain for Chain {
    fn name(&self) -> &str {
        &self.name
    }

    fn rules(&self) -> &[String] {
        &self.rules
    }
}

#[derive(Default)]
pub struct Listing {
    pub chains: Vec<Chain>,
    /// Its sets, maps, counters and the like, each as its block of text.
    pub objects: Vec<String>,
}

fn without_handle(line: &str) -> (&str, Option<u64>) {
    let marked = line.rsplit_once(HANDLE).and_then(|(text, handle)| Some((text, Some(handle.parse().ok()?))));
    marked.unwrap_or((line, None))
}

impl Listing {
    pub fn parse(text: &str) -> Self {
        let (mut listing, mut lines) = (Self::default(), text.lines().map(without_handle));
        while let Some((line, _)) = lines.next() {
            let Some(title) = line.strip_prefix('\t').and_then(|line| line.strip_suffix(" {")) else { continue };
            let body = lines.by_ref().take_while(|(line, _)| *line != "\t}");
            match title.strip_prefix("chain ") {
                Some(name) => listing.chains.push(Chain::parse(name, body)),
                None => listing.objects.push(body.fold(format!("{title} {{\n"), |all, it| all + it.0 + "\n") + "}\n"),
            }
        }
        listing
    }
}

impl Chain {
    fn parse<'a>(name: &str, lines: impl Iterator<Item = (&'a str, Option<u64>)>) -> Self {
        let (mut chain, mut begun) = (Self { name: name.to_owned(), ..Self::default() }, String::new());
        for (line, handle) in lines {
            match handle {
                // A rule with a chain of its own goes on for several lines.
                _ if line.ends_with('{') || line.starts_with("\t\t\t") => begun.extend([line.trim(), "\n"]),
                Some(handle) => {
                    chain.rules.push(std::mem::take(&mut begun) + line.trim());
                    chain.handles.push(handle);
                }
                None => chain.heading.push(line.trim().to_owned()),
            }
        }
        chain
    }

    /// Only a chain with a hook has one.
    pub fn policy(&self) -> Option<&str> {
        let hook = self.heading.iter().find(|line| line.starts_with("type "))?;
        Some(hook.rsplit_once("policy ")?.1.trim_end_matches(';'))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hooks_rules_and_objects_are_told_apart() {
        let listing = Listing::parse(
            "table ip t { # handle 1\n\tset s { # handle 2\n\t\ttype ipv4_addr\n\t}\n\n\tchain in { # handle 3\n\
            \t\ttype filter hook input priority filter; policy drop;\n\t\taccept comment \"a # handle 1\" # handle 4\n\
            \t\tjump {\n\t\t\tdrop # handle 6\n\t\t} # handle 7\n\t}\n}",
        );
        let chain = &listing.chains[0];
        assert_eq!(listing.objects, ["set s {\n\t\ttype ipv4_addr\n}\n"]);
        assert_eq!(chain.rules, ["accept comment \"a # handle 1\"", "jump {\ndrop\n}"]);
        assert_eq!((chain.policy(), &chain.handles[..]), (Some("drop"), &[4, 7][..]));
    }
}
