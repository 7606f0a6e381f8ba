use zester_state::convert;
use zester_state::prelude::*;

use super::Dialect;
use super::document::Document;
use zester_kit::edit::{Rewrite, TextFile, require_one_line};

/// Sets options in an INI file, which is created if it is missing.
#[derive(Params)]
pub struct OptionsPresent {
    /// The file.
    pub(super) name: String,
    /// Each section with its options. A plain value is an option before the first section.
    #[param(default)]
    pub(super) sections: Dict,
    /// Remove all other sections and options.
    #[param(default)]
    pub(super) strict: bool,
    /// Write no spaces around the separator.
    #[param(default)]
    pub(super) no_spaces: bool,
    #[param(flatten)]
    pub(super) dialect: Dialect,
}

/// Removes options from an INI file.
#[derive(Params)]
pub struct OptionsAbsent {
    /// The file.
    pub(super) name: String,
    /// Each section with a list of keys. A name with no list is an option before the first section.
    #[param(default)]
    pub(super) sections: Dict,
    #[param(flatten)]
    pub(super) dialect: Dialect,
}

/// Adds empty sections to an INI file, where they are missing.
#[derive(Params)]
pub struct SectionsPresent {
    #[param(flatten)]
    pub(super) given: Sections,
}

/// Removes sections from an INI file.
#[derive(Params)]
pub struct SectionsAbsent {
    #[param(flatten)]
    pub(super) given: Sections,
}

#[derive(Params)]
pub(super) struct Sections {
    /// The file.
    pub(super) name: String,
    /// The sections' names.
    pub(super) sections: Option<Value>,
    #[param(flatten)]
    pub(super) dialect: Dialect,
}

/// A list of names, or a mapping's keys.
fn names(given: Option<&Value>) -> Result<Vec<String>> {
    match given {
        None | Some(Value::None) => Ok(Vec::new()),
        Some(Value::Dict(mapping)) => Ok(mapping.keys().map(|key| key.to_string()).collect()),
        Some(list) => convert("sections", list),
    }
}

fn before_and_after(before: impl Into<Value>, after: impl Into<Value>) -> Dict {
    dict! { "before" => before.into(), "after" => after.into() }
}

/// A file that needs no change keeps its layout.
fn conclude(file: &TextFile, text: &str, changes: Dict) -> Result<Check<Rewrite>> {
    if changes.is_empty() {
        return Ok(Check::holds("No anomaly detected"));
    }
    let preview = format!("File {} is set to be changed", file.path.display());
    Ok(Rewrite::proposed(file.edit(text)?, preview, Report::new("Changes take effect", changes)))
}

/// A block in YAML ends with a newline, which is no part of the value.
fn as_text(options: &Dict) -> Dict {
    options.iter().map(|(key, value)| (key.to_string(), value.to_string().trim_end_matches('\n').to_owned())).collect()
}

fn check_section_name(name: &str) -> Result<()> {
    require_one_line("A section's name", name)?;
    if !Document::parse(&format!("[{name}]"), "=").has_section(name) {
        fail!("'{name}' cannot be the name of a section");
    }
    Ok(())
}

/// Refuses what the file would give back as something else, such as a value that starts another option or section.
fn check_reads_back(written: &Document, section: Option<&str>, wanted: &Dict) -> Result<()> {
    let found = written.options(section);
    for (key, value) in as_text(wanted).iter() {
        let (key, value) = (key.to_string(), value.to_string());
        require_one_line("A key", &key)?;
        let is_same = found.get(&key).is_some_and(|found| found.to_string().trim() == value.trim());
        if !is_same || value.contains(['\r', '\0']) {
            fail!(
                "The option '{key}' would not be read back as it is given. A key cannot hold the separator or start a \
                 comment, and each further line of a value has to be indented"
            );
        }
    }
    Ok(())
}

impl OptionsPresent {
    fn set_all(&self, cx: &Context, document: &mut Document, section: Option<&str>, wanted: &Dict) -> Dict {
        let (present, wanted, changes) = (document.options(section), as_text(wanted), Dict::new());
        let (mut changed, mut removed) = (Vec::new(), Vec::new());
        let unwanted = present.keys().filter(|key| self.strict && wanted.lookup(key).is_none());
        for key in unwanted.chain(wanted.keys()) {
            let (before, after, key) = (present.lookup(&key), wanted.lookup(&key), key.to_string());
            let [old, new] =
                [&before, &after].map(|side| side.as_ref().map(|value| value.to_string().trim().to_owned()));
            if cx.differs(&section.map_or_else(|| key.clone(), |section| format!("{section}.{key}")), old, new) {
                match &after {
                    Some(value) => changed.push((key.clone(), value.to_string())),
                    None => removed.push(key.clone()),
                }
                changes.insert(key, before_and_after(before, after));
            }
        }
        document.remove(section, &removed);
        document.set(section, &changed);
        changes
    }
}

impl State for OptionsPresent {
    type Change = Rewrite;

    fn check(&self, cx: &Context) -> Result<Check<Rewrite>> {
        let (file, mut document) = self.dialect.read(cx, &self.name)?;
        if self.sections.is_empty() {
            return conclude(&file, "", Dict::new());
        }
        let plain = self.sections.iter().filter(|(_, value)| value.as_dict().is_none()).collect();
        let changes = self.set_all(cx, &mut document, None, &plain);
        let sections = self.sections.iter().filter_map(|(name, it)| Some((name.to_string(), it.as_dict()?.clone())));
        let sections: Vec<_> = sections.collect();
        for name in document
            .section_names()
            .into_iter()
            .filter(|it| self.strict && !sections.iter().any(|(name, _)| name == it))
        {
            changes.insert(&name, before_and_after(document.options(Some(&name)), ()));
            document.remove_section(&name);
        }
        for (name, wanted) in &sections {
            check_section_name(name)?;
            let is_new = !document.has_section(name);
            document.add_section(name);
            let changed = self.set_all(cx, &mut document, Some(name), wanted);
            if is_new {
                changes.insert(name, before_and_after((), document.options(Some(name))));
            } else if !changed.is_empty() {
                changes.insert(name, changed);
            }
        }
        let text = document.text(self.no_spaces);
        drop(document);
        if !changes.is_empty() {
            require_one_line("'separator'", &self.dialect.separator)?;
            let written = Document::parse(&text, &self.dialect.separator);
            check_reads_back(&written, None, &plain)?;
            sections.iter().try_for_each(|(name, wanted)| check_reads_back(&written, Some(name), wanted))?;
        }
        conclude(&file, &text, changes)
    }

    fn apply(&self, rewrite: Rewrite, _: &Context, host: Writer) -> Result<Report> {
        rewrite.perform(host)
    }
}

impl State for OptionsAbsent {
    type Change = Rewrite;

    fn check(&self, cx: &Context) -> Result<Check<Rewrite>> {
        let ((file, mut document), changes) = (self.dialect.read(cx, &self.name)?, Dict::new());
        for (name, keys) in self.sections.iter() {
            let name = name.to_string();
            let is_section = document.has_section(&name) || keys.to_vec().is_some();
            let (section, keys) =
                if is_section { (Some(&*name), names(Some(&keys))?) } else { (None, vec![name.clone()]) };
            let present = document.options(section);
            let removed: Dict = keys.iter().filter_map(|key| Some((key, present.get(key)?))).collect();
            document.remove(section, &keys);
            if cx.differs(&name, removed.keys().collect(), Vec::new()) {
                changes.extend(
                    if is_section {
                        dict! { &name => removed }
                    } else {
                        removed
                    }
                    .iter(),
                );
            }
        }
        conclude(&file, &document.text(false), changes)
    }

    fn apply(&self, rewrite: Rewrite, _: &Context, host: Writer) -> Result<Report> {
        rewrite.perform(host)
    }
}

impl Sections {
    fn check(&self, cx: &Context, wanted: bool) -> Result<Check<Rewrite>> {
        let ((file, mut document), changes) = (self.dialect.read(cx, &self.name)?, Dict::new());
        for name in names(self.sections.as_ref())? {
            match cx.differs(&name, document.has_section(&name), wanted) {
                true if wanted => {
                    check_section_name(&name)?;
                    changes.insert(&name, before_and_after((), Dict::new()));
                    document.add_section(&name);
                }
                true => {
                    changes.insert(&name, document.options(Some(&name)));
                    document.remove_section(&name);
                }
                false => {}
            }
        }
        conclude(&file, &document.text(false), changes)
    }
}

impl State for SectionsPresent {
    type Change = Rewrite;

    fn check(&self, cx: &Context) -> Result<Check<Rewrite>> {
        self.given.check(cx, true)
    }

    fn apply(&self, rewrite: Rewrite, _: &Context, host: Writer) -> Result<Report> {
        rewrite.perform(host)
    }
}

impl State for SectionsAbsent {
    type Change = Rewrite;

    fn check(&self, cx: &Context) -> Result<Check<Rewrite>> {
        self.given.check(cx, false)
    }

    fn apply(&self, rewrite: Rewrite, _: &Context, host: Writer) -> Result<Report> {
        rewrite.perform(host)
    }
}
