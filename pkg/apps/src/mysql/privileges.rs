//! Reading and writing `GRANT` statements.

use std::collections::BTreeSet;

use zester_state::prelude::*;

use super::connection::identifier;

pub const ALL: &str = "ALL PRIVILEGES";
pub const GRANT_OPTION: &str = "GRANT OPTION";
pub const USAGE: &str = "USAGE";

/// Each is a privilege, or one with one column: ``SELECT (`id`)``.
pub type Privileges = BTreeSet<String>;

/// Words, quoted things with their quotes, and single signs.
pub fn tokens(sql: &str) -> Vec<String> {
    let is_word = |letter: &char| letter.is_alphanumeric() || "_$".contains(*letter);
    let (mut letters, mut all) = (sql.chars().peekable(), Vec::new());
    while let Some(first) = letters.next() {
        let mut token = String::from(first);
        if "`'".contains(first) {
            while let Some(letter) = letters.next() {
                token.push(letter);
                match letter {
                    '\\' if first == '\'' => token.extend(letters.next()),
                    _ if letter != first => {}
                    _ if letters.peek() == Some(&first) => token.extend(letters.next()),
                    _ => break,
                }
            }
        } else if is_word(&first) {
            token.extend(std::iter::from_fn(|| letters.next_if(is_word)));
        }
        all.extend((!first.is_whitespace()).then_some(token));
    }
    all
}

fn unquoted(name: &str) -> String {
    name.strip_prefix('`').and_then(|name| name.strip_suffix('`')).map_or(name.into(), |name| name.replace("``", "`"))
}

/// Nothing but words and quoted columns comes out. The server knows which words are privileges.
fn listed(tokens: &[String]) -> Option<Privileges> {
    let (mut all, mut rest) = (Privileges::new(), tokens);
    while !rest.is_empty() {
        let is_word = |token: &&String| token.chars().all(|it| it.is_ascii_alphanumeric() || it == '_');
        let words: Vec<_> = rest.iter().take_while(is_word).map(|word| word.to_uppercase()).collect();
        if words.is_empty() || words.iter().any(|word| ["ON", "TO", "FROM"].contains(&word.as_str())) {
            return None;
        }
        rest = &rest[words.len()..];
        let name = if words == ["ALL"] { ALL.to_owned() } else { words.join(" ") };
        if rest.first().is_some_and(|token| token == "(") {
            let end = rest.iter().position(|token| token == ")")?;
            for column in rest[1..end].split(|token| token == ",") {
                let [column] = column else { return None };
                all.insert(format!("{name} ({})", identifier(&unquoted(column))));
            }
            rest = &rest[end + 1..];
        } else {
            all.insert(name);
        }
        rest = match rest {
            [comma, more @ ..] if comma == "," => more,
            [] => rest,
            _ => return None,
        };
    }
    Some(all).filter(|all| !all.is_empty())
}

pub fn parse(given: &str) -> Result<Privileges> {
    listed(&tokens(given)).ok_or_else(|| Error::new(format_args!("Invalid grant : '{given}'")))
}

/// A line of `SHOW GRANTS`.
pub struct Line {
    pub privileges: Privileges,
    /// As a statement names it.
    pub scope: String,
    /// What follows `TO`.
    rest: Vec<String>,
}

impl Line {
    /// `None` for the grant of a role, and whatever else has no scope.
    pub fn parse(line: &str) -> Option<Self> {
        let tokens = tokens(line);
        let (on, to) = (tokens.iter().position(|it| it == "ON")?, tokens.iter().position(|it| it == "TO")?);
        let mut privileges = listed(tokens.get(1..on).filter(|_| tokens[0] == "GRANT")?)?;
        if tokens.windows(2).skip(to).any(|words| words == ["GRANT", "OPTION"]) {
            privileges.insert(GRANT_OPTION.into());
        }
        let spaced =
            |token: &String| if token.starts_with(char::is_alphabetic) { format!("{token} ") } else { token.clone() };
        Some(Self {
            privileges,
            scope: tokens.get(on + 1..to)?.iter().map(spaced).collect(),
            rest: tokens[to + 1..].to_vec(),
        })
    }
}

/// Of `database.table`. Both are quoted whatever `escape` says, which decides only whether `_` is a wildcard.
pub fn scope(given: &str, escape: bool) -> Result<String> {
    let kind = given.split_once(' ').filter(|(word, _)| ["PROCEDURE", "FUNCTION"].contains(&&*word.to_uppercase()));
    let (kind, path) = kind.map_or((String::new(), given), |(word, path)| (word.to_uppercase() + " ", path.trim()));
    let Some((database, table)) = path.rsplit_once('.').filter(|(left, right)| !left.is_empty() && !right.is_empty())
    else {
        fail!("'{given}' has to be a database and a table, as in shop.* or *.*")
    };
    let quoted = |name: &str, is_pattern| match name {
        "*" => name.to_owned(),
        // Salt passes it through Python's `%` formatting, so trees write that sign twice.
        _ if !escape => identifier(&unquoted(name).replace("%%", "%")),
        _ => quoted(&unquoted(name), is_pattern),
    };
    Ok(format!("{kind}{}.{}", quoted(database, table == "*"), quoted(table, false)))
}

fn quoted(name: &str, is_pattern: bool) -> String {
    identifier(&if is_pattern { name.replace("\\_", "_").replace('_', "\\_") } else { name.to_owned() })
}

/// What a statement names, if anything. `ALL PRIVILEGES` stands alone.
fn named(privileges: &Privileges) -> Option<String> {
    let has_all = privileges.contains(ALL);
    let is_named = |it: &&String| ![GRANT_OPTION, USAGE].contains(&it.as_str()) && (!has_all || *it == ALL);
    let names: Vec<_> = privileges.iter().filter(is_named).map(String::as_str).collect();
    (!names.is_empty()).then(|| names.join(", "))
}

pub fn granting(privileges: &Privileges, scope: &str, account: &str) -> String {
    let option = if privileges.contains(GRANT_OPTION) { " WITH GRANT OPTION" } else { "" };
    let list = named(privileges).or_else(|| (!option.is_empty()).then(|| USAGE.into()));
    list.map(|list| format!("GRANT {list} ON {scope} TO {account}{option};\n")).unwrap_or_default()
}

pub fn revoking(privileges: &Privileges, scope: &str, account: &str) -> String {
    let lists: Vec<_> = privileges.get(GRANT_OPTION).cloned().into_iter().chain(named(privileges)).collect();
    // MySQL keeps a dynamic privilege that can be passed on, unless one statement revokes both.
    let lists = if privileges.contains(ALL) || lists.is_empty() { lists } else { vec![lists.join(", ")] };
    lists.iter().map(|list| format!("REVOKE {list} ON {scope} FROM {account};\n")).collect()
}

/// From what is `held` to what is `wanted`. A revoke can take more than it names, so all that stays is granted again.
pub fn transition(held: &Privileges, wanted: &Privileges, scope: &str, account: &str) -> String {
    revoking(&(held - wanted), scope, account) + &granting(wanted, scope, account)
}

/// A name as SQL quotes it.
#[function("mysql.quote_identifier")]
fn quote_identifier(
    _cx: &Context,
    identifier: String,
    /// Also keep `_` from being a wildcard.
    #[param(default)]
    for_grants: bool,
) -> Result<String> {
    Ok(quoted(&identifier, for_grants))
}

/// The `user`, `host`, `grant` and `database` of a line of `SHOW GRANTS`.
#[function("mysql.tokenize_grant")]
fn tokenize_grant(_cx: &Context, grant: String) -> Result<Dict> {
    let Some(line) = Line::parse(&grant) else { fail!("That is no GRANT of privileges") };
    let part = |index: usize| line.rest.get(index).map(|token| token.trim_matches('\''));
    let shown = |privilege: &String| privilege.replace(" (", ".").replace(')', "");
    let privileges: Value = line.privileges.iter().filter(|it| *it != GRANT_OPTION).map(shown).collect();
    Ok(
        dict! { "user" => part(0), "host" => part(2).unwrap_or_default(), "grant" => privileges, "database" => &line.scope },
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_grant_is_words_and_columns_and_nothing_else() {
        let read = |given| parse(given).ok().map(|all| Vec::from_iter(all).join("|"));
        assert_eq!(read("all").as_deref(), Some(ALL));
        assert_eq!(read("select(a, `b``)`),lock  tables").as_deref(), Some("LOCK TABLES|SELECT (`a`)|SELECT (`b``)`)"));
        for bad in ["", "SELECT; DROP USER x", "SELECT ON a TO b", "SELECT (a", "SELECT ()", "SELECT -- x", ",", "'"] {
            assert_eq!(read(bad), None, "{bad}");
        }
    }

    #[test]
    fn the_grant_option_is_revoked_with_its_privileges_but_apart_from_all() {
        let revoked = |given| revoking(&parse(given).unwrap(), "*.*", "a");
        assert_eq!(revoked("backup_admin, grant option"), "REVOKE GRANT OPTION, BACKUP_ADMIN ON *.* FROM a;\n");
        assert_eq!(revoked("all, grant option").lines().count(), 2);
    }

    #[test]
    fn keywords_in_names_do_not_mislead() {
        let line = Line::parse("GRANT EXECUTE ON PROCEDURE `a ON`.`TO` TO `GRANT OPTION`@`%`").unwrap();
        assert_eq!((line.scope.as_str(), line.privileges.len()), ("PROCEDURE `a ON`.`TO`", 1));
        assert!(Line::parse("GRANT `staff` TO `ana`@`%`").is_none());
    }
}
