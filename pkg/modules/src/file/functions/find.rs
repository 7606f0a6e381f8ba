//! `file.find`.

use std::path::Path;

use zester_host::files::{Kind, Stat, Time};
use zester_pattern::{Flags, Regex, glob};
use zester_state::convert;
use zester_state::prelude::*;

use super::{expanded, status};
use zester_kit::files::access::Role;
use zester_kit::files::path::expand_glob;
use zester_kit::source::Algorithm;

/// What to look for. Every criterion given has to hold.
#[derive(Params)]
#[params(unsupported = "delete exec")]
struct Criteria {
    /// A glob for the name.
    name: Option<String>,
    /// The same, whatever the case.
    iname: Option<String>,
    /// A regular expression for the start of the name.
    regex: Option<String>,
    /// The same, whatever the case.
    iregex: Option<String>,
    /// Letters for the types: `f`, `d`, `l`, `b`, `c`, `p` and `s`.
    r#type: Option<String>,
    /// Users, of whom one owns the entry.
    owner: Option<String>,
    /// Groups, of which one is the entry's.
    group: Option<String>,
    /// A size such as `10k`: with `+` at least that, and with `-` at most.
    size: Option<String>,
    /// An age such as `1w3d`: at least that, or with `-` at most.
    mtime: Option<String>,
    /// A regular expression for the content.
    grep: Option<String>,
    /// Skip what is fewer levels down than this.
    #[param(default)]
    mindepth: usize,
    /// Go no more levels down than this.
    maxdepth: Option<usize>,
    /// What to return of each entry: `path`, `name`, `type`, `size`, `mode`, `mtime`, `user`, `group` or `md5`.
    #[param(default = "path")]
    print: String,
}

type Test<'a> = Box<dyn Fn(&Path, &Stat) -> Result<bool> + 'a>;

fn words(list: &str) -> impl Iterator<Item = &str> {
    list.split([',', ' ']).filter(|word| !word.is_empty())
}

fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

fn letter(kind: Kind) -> &'static str {
    match kind {
        Kind::File => "f",
        Kind::Directory => "d",
        Kind::Link => "l",
        Kind::Fifo => "p",
        Kind::Socket => "s",
        Kind::CharacterDevice => "c",
        Kind::BlockDevice => "b",
    }
}

/// The sum of numbers with units, such as `1w3d`, and the last unit. A bare number has the first of `units`.
fn quantity(given: &str, units: &[(char, f64)]) -> Result<(f64, f64)> {
    let lowered = given.trim_start_matches(['+', '-']).to_lowercase();
    let mut terms = lowered.trim().split_inclusive(char::is_alphabetic).map(|term| {
        let unit = if term.ends_with(char::is_alphabetic) {
            units.iter().find(|it| term.ends_with(it.0))
        } else {
            units.first()
        };
        Some((term.trim_end_matches(char::is_alphabetic).trim().parse::<f64>().ok()?, unit?.1))
    });
    let total = terms.try_fold((0.0, 1.0), |(sum, _), term| term.map(|(count, unit)| (sum + count * unit, unit)));
    total.ok_or_else(|| Error::new(format_args!("invalid size or interval: '{given}'")))
}

impl Criteria {
    fn name_tests(&self) -> Result<Vec<Test<'_>>> {
        let mut tests: Vec<Test> = Vec::new();
        if let Some(pattern) = &self.name {
            tests.push(Box::new(|path, _| Ok(glob::matches(pattern, &name_of(path)))));
        }
        if let Some(pattern) = &self.iname {
            tests.push(Box::new(|path, _| Ok(glob::matches(&pattern.to_lowercase(), &name_of(path).to_lowercase()))));
        }
        for (pattern, ignore_case) in [(&self.regex, false), (&self.iregex, true)] {
            if let Some(pattern) = pattern {
                let regex = Regex::new(pattern, Flags { ignore_case, ..Flags::default() })?;
                tests.push(Box::new(move |path, _| Ok(regex.match_start(&name_of(path))?.is_some())));
            }
        }
        Ok(tests)
    }

    fn tests<'a>(&'a self, cx: &'a Context) -> Result<Vec<Test<'a>>> {
        let mut tests = self.name_tests()?;
        if let Some(types) = &self.r#type {
            let is_link = |path: &Path| types.contains('l') && path.is_symlink();
            tests.push(Box::new(move |path, found| Ok(types.contains(letter(found.kind)) || is_link(path))));
        }
        for (role, names) in [(Role::User, &self.owner), (Role::Group, &self.group)] {
            let Some(names) = names else { continue };
            let id = |name: &str| {
                role.id_of(cx, &name.into())?.ok_or_else(|| Error::new(format!("{role} {name} is not available")))
            };
            let ids = words(names).map(id).collect::<Result<Vec<_>>>()?;
            tests.push(Box::new(move |_, it| {
                Ok(ids.contains(if matches!(role, Role::User) { &it.uid } else { &it.gid }))
            }));
        }
        if let Some(given) = &self.size {
            let units: Vec<_> = "bkmgt".chars().zip((0..).map(|power| 1024f64.powi(power))).collect();
            let (size, unit) = quantity(given, &units)?;
            let range = match given.chars().next() {
                Some('-') => 0.0..=size,
                Some('+') => size..=f64::MAX,
                _ => size..=size + unit - 1.0,
            };
            tests.push(Box::new(move |_, found| Ok(range.contains(&(found.size as f64)))));
        }
        if let Some(given) = &self.mtime {
            let (age, _) = quantity(given, &[('d', 86400.0), ('w', 604800.0), ('h', 3600.0), ('m', 60.0), ('s', 1.0)])?;
            let limit = Time::now().0.saturating_sub(age as i64);
            tests.push(Box::new(move |_, it| {
                Ok(if given.starts_with('-') { it.modified.0 >= limit } else { it.modified.0 <= limit })
            }));
        }
        if let Some(pattern) = &self.grep {
            let regex = Regex::new(pattern, Flags::default())?;
            let holds = move |path: &Path| Ok(regex.search(&String::from_utf8_lossy(&cx.host.read(path)?))?.is_some());
            tests.push(Box::new(move |path, found| if found.is_file() { holds(path) } else { Ok(false) }));
        }
        Ok(tests)
    }

    fn printed(&self, cx: &Context, path: &Path, found: &Stat) -> Result<Value> {
        let field = |field: &str| -> Result<Value> {
            Ok(match field {
                "path" => path.into(),
                "name" => name_of(path).into(),
                "type" => letter(found.kind).into(),
                "size" => found.size.into(),
                "mode" => (found.mode & 0o777).into(),
                "mtime" => found.modified.0.into(),
                "user" => Role::User.name_of(cx, found.uid),
                "group" => Role::Group.name_of(cx, found.gid),
                "md5" => if found.is_file() { Algorithm::Md5.of_file(path)? } else { String::new() }.into(),
                _ => fail!("file.find cannot print '{field}'"),
            })
        };
        let fields = words(&self.print).map(field).collect::<Result<Vec<_>>>()?;
        Ok(<[Value; 1]>::try_from(fields).map_or_else(Value::from, |[only]| only))
    }
}

/// The entries at and below the paths that a glob names, as far as they meet the criteria. Sorted.
#[function("file.find")]
fn find(
    cx: &Context,
    path: String,
    #[param(variadic)] args: Vec<String>,
    #[param(flatten)] criteria: Criteria,
) -> Result<Vec<Value>> {
    if let Some(action) = args.iter().find(|action| *action != "print") {
        fail!("zester does not support the action '{action}' of file.find");
    }
    let (tests, mut results) = (criteria.tests(cx)?, Vec::new());
    let mut open: Vec<_> = expand_glob(cx, &expanded(cx, &path)?).into_iter().map(|top| (top, 0)).collect();
    while let Some((path, depth)) = open.pop() {
        let Ok(found) = status::describe(cx, &path, true) else { continue };
        let passes = || tests.iter().try_fold(true, |all, test| Ok::<_, Error>(all && test(&path, &found)?));
        if depth >= criteria.mindepth && passes()? {
            results.push(criteria.printed(cx, &path, &found)?);
        }
        if found.is_dir() && (depth == 0 || !path.is_symlink()) && criteria.maxdepth.is_none_or(|most| depth < most) {
            open.extend(cx.host.list(&path).unwrap_or_default().into_iter().map(|name| (path.join(name), depth + 1)));
        }
    }
    results.sort_by_cached_key(|result| (result.as_i64(), convert::<Vec<String>>("print", result).unwrap_or_default()));
    Ok(results)
}
