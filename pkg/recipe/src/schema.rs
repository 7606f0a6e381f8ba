//! The resource types and their fields.

use zester_state::choices;
use zester_value::Value;

choices!(
    pub enum Type {
        File = "file",
        Template = "template",
        Directory = "directory",
        Link = "link",
        Command = "command",
        Package = "package",
        Service = "service",
        Group = "group",
        User = "user",
    }
);

/// What a field's value may be made from.
#[derive(Clone, Copy, PartialEq)]
pub enum Binding {
    Literal,
    /// Variables and the loop's item.
    Static,
    /// Facts and registers too.
    Dynamic,
}

pub struct Field {
    pub name: &'static str,
    pub binding: Binding,
    pub is_required: bool,
    rule: Rule,
}

/// What a value must be, and the test for it.
type Rule = (&'static str, fn(&Value) -> bool);

const TEXT: Rule = ("a string", |value| value.as_str().is_some());
const WORD: Rule = ("a string that is not empty", |value| is_text(value, |text| !text.is_empty()));
const FLAG: Rule = ("true or false", |value| value.as_bool().is_some());
const MAP: Rule = ("a mapping", |value| value.as_dict().is_some());
const PRESENCE: Rule = ("present or absent", |value| *value == "present" || *value == "absent");
const ACTIVITY: Rule = ("running or stopped", |value| *value == "running" || *value == "stopped");
const PATH: Rule = ("an absolute path with no empty, '.' or '..' part", |value| is_text(value, is_clean_path));
const FOLDER: Rule = (PATH.0, |value| *value == "/" || is_text(value, is_clean_path));
const RECORD_PATH: Rule =
    ("an absolute path with no empty, '.' or '..' part, and no ':', ',' or control character", |value| {
        is_text(value, |path| is_clean_path(path) && !path.contains(|c: char| c == ':' || c == ',' || c.is_control()))
    });
const MODE: Rule = ("four octal digits in quotes, such as \"0644\"", |value| {
    is_text(value, |mode| mode.len() == 4 && mode.bytes().all(|digit| matches!(digit, b'0'..=b'7')))
});
const ACCOUNT: Rule = ("a name of at most 32 characters that matches [a-z_][a-z0-9_-]*", is_account);
const ACCOUNTS: Rule = ("a list of group names", |value| is_list(value, is_account));
const ID: Rule = ("an integer from 1 to 4294967294", |value| is_within(value, 1, 4_294_967_294));
const PACKAGE: Rule = ("a name that matches [A-Za-z0-9][A-Za-z0-9._+~-]*", |value| {
    is_text(value, |name| {
        name.starts_with(char::is_alphanumeric)
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "._+~-".contains(c))
    })
});
const UNIT: Rule = ("a unit's name, of letters, digits and :_.@\\-", |value| {
    is_text(value, |name| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || ":_.@\\-".contains(c)))
});
const ARGS: Rule = ("a list of strings", |value| is_list(value, |arg| is_text(arg, |_| true)));
const SECONDS: Rule = ("an integer from 1 to 86400", |value| is_within(value, 1, 86_400));
const CODES: Rule = ("a list of one or more integers from 0 to 255", |value| {
    value.is_true() && is_list(value, |code| is_within(code, 0, 255))
});
const ENV: Rule = ("a mapping to strings, without PATH, LANG, LC_ALL or HOME", |value| {
    let is_free =
        |name: &str| !name.is_empty() && !name.contains('=') && !["PATH", "LANG", "LC_ALL", "HOME"].contains(&name);
    value
        .as_dict()
        .is_some_and(|env| env.iter().all(|(name, value)| is_text(&name, is_free) && is_text(&value, |_| true)))
});
const SECRET: Rule =
    ("{secret: PATH}, with a relative path that has no empty, '.' or '..' part", |value| secret_path(value).is_some());
const CONTENT: Rule = ("a string, or {secret: PATH} with a plain relative path", |value| {
    value.as_str().is_some() || secret_path(value).is_some()
});

fn is_text(value: &Value, test: impl Fn(&str) -> bool) -> bool {
    value.as_str().is_some_and(|text| !text.contains('\0') && test(text))
}

fn is_list(value: &Value, test: impl Fn(&Value) -> bool) -> bool {
    value.as_list().is_some_and(|list| list.items().iter().all(test))
}

fn is_within(value: &Value, low: i64, high: i64) -> bool {
    value.as_i64().is_some_and(|number| (low..=high).contains(&number))
}

fn has_plain_parts(path: &str) -> bool {
    path.split('/').all(|part| !matches!(part, "" | "." | ".."))
}

fn is_clean_path(path: &str) -> bool {
    path.strip_prefix('/').is_some_and(has_plain_parts)
}

fn is_account(value: &Value) -> bool {
    is_text(value, |name| {
        name.len() <= 32
            && name.starts_with(|c: char| c.is_ascii_lowercase() || c == '_')
            && name.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '_' | '-'))
    })
}

pub fn secret_path(value: &Value) -> Option<String> {
    let path = value.as_dict().filter(|map| map.len() == 1)?.get("secret")?;
    let is_odd =
        |path: &str| path.contains(|c: char| c == '\\' || c.is_control()) || path.contains("{{") || path.contains("}}");
    is_text(&path, |path| path.len() <= 1024 && has_plain_parts(path) && !is_odd(path)).then(|| path.to_string())
}

const fn optional(name: &'static str, binding: Binding, rule: Rule) -> Field {
    Field { name, binding, is_required: false, rule }
}

const fn required(name: &'static str, binding: Binding, rule: Rule) -> Field {
    Field { name, binding, is_required: true, rule }
}

pub const HANDLER_SERVICE: Field = required("service", Binding::Literal, UNIT);

impl Field {
    pub fn check(&self, value: &Value) -> Result<(), String> {
        let (expected, fits) = self.rule;
        if fits(value) { Ok(()) } else { Err(format!("'{}' must be {expected}", self.name)) }
    }
}

impl Type {
    /// The first names the thing that is managed.
    pub fn fields(self) -> Vec<Field> {
        use Binding::*;
        let (path, state) = (required("path", Static, PATH), optional("state", Dynamic, PRESENCE));
        let [owner, group, mode] =
            [optional("owner", Dynamic, WORD), optional("group", Dynamic, WORD), optional("mode", Literal, MODE)];
        let (account, system, env) =
            (required("name", Static, ACCOUNT), optional("system", Dynamic, FLAG), optional("env", Dynamic, ENV));
        match self {
            Self::File => vec![
                path,
                state,
                optional("content", Dynamic, CONTENT),
                optional("source", Static, WORD),
                owner,
                group,
                mode,
            ],
            Self::Template => {
                vec![path, state, required("source", Static, WORD), optional("vars", Literal, MAP), owner, group, mode]
            }
            Self::Directory => vec![path, state, owner, group, mode],
            Self::Link => vec![path, state, optional("target", Static, WORD)],
            Self::Command => vec![
                required("program", Static, PATH),
                optional("args", Dynamic, ARGS),
                optional("cwd", Static, FOLDER),
                env,
                optional("timeout_seconds", Literal, SECONDS),
                optional("success_codes", Dynamic, CODES),
                optional("creates", Static, PATH),
                optional("removes", Static, PATH),
                optional("changed_when", Literal, TEXT),
                optional("register", Literal, WORD),
            ],
            Self::Package => vec![required("name", Static, PACKAGE), required("state", Dynamic, PRESENCE), env],
            Self::Service => vec![
                required("name", Static, UNIT),
                optional("state", Dynamic, ACTIVITY),
                optional("enabled", Dynamic, FLAG),
            ],
            Self::Group => vec![account, state, optional("gid", Dynamic, ID), system],
            Self::User => vec![
                account,
                state,
                optional("uid", Dynamic, ID),
                optional("group", Dynamic, ACCOUNT),
                optional("groups", Dynamic, ACCOUNTS),
                optional("shell", Dynamic, RECORD_PATH),
                optional("home", Dynamic, RECORD_PATH),
                optional("create_home", Dynamic, FLAG),
                system,
                optional("password_hash", Literal, SECRET),
            ],
        }
    }

    pub fn manages_path(self) -> bool {
        matches!(self, Self::File | Self::Template | Self::Directory | Self::Link)
    }
}
