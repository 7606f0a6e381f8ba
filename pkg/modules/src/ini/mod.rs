//! INI files.

mod document;
mod states;

use zester_state::prelude::*;

use document::Document;
use zester_kit::by_state;
use zester_kit::edit::{Encoding, TextFile};
use zester_kit::files::path;

pub const FAMILY: Family = Family {
    states: &[
        state::<states::OptionsAbsent>("ini.options_absent"),
        state::<states::OptionsPresent>("ini.options_present"),
        state::<states::SectionsAbsent>("ini.sections_absent"),
        state::<states::SectionsPresent>("ini.sections_present"),
    ],
    functions: &[GET_INI, GET_OPTION, GET_SECTION, REMOVE_OPTION, REMOVE_SECTION, SET_OPTION],
    rehearsed: Rehearsed::Yes,
    ..Family::EMPTY
};

/// How an INI file is written.
#[derive(Params)]
struct Dialect {
    /// What stands between a key and its value.
    #[param(default = "=")]
    separator: String,
    /// The file's encoding, if not UTF-8.
    encoding: Option<Encoding>,
}

impl Dialect {
    fn read(&self, cx: &Context, name: &str) -> Result<(TextFile, Document)> {
        let file = TextFile::foreseen(cx, &path::expand_home(cx, name)?, self.encoding)?;
        let document = Document::parse(&file.text, &self.separator);
        Ok((file, document))
    }
}

/// All of an INI file: the options before its first section, then each section's.
#[function("ini.get_ini")]
fn get_ini(cx: &Context, file_name: String, #[param(flatten)] dialect: Dialect) -> Result<Dict> {
    let (_, document) = dialect.read(cx, &file_name)?;
    let all = document.options(None);
    all.extend(document.section_names().iter().map(|name| (name.into(), document.options(Some(name)).into())));
    Ok(all)
}

/// The value of an option in an INI file, or `None`.
#[function("ini.get_option")]
fn get_option(
    cx: &Context,
    file_name: String,
    section: Option<String>,
    option: String,
    #[param(flatten)] dialect: Dialect,
) -> Result<Option<Value>> {
    Ok(dialect.read(cx, &file_name)?.1.options(section.as_deref().filter(|name| !name.is_empty())).get(&option))
}

/// The options of a section of an INI file.
#[function("ini.get_section")]
fn get_section(cx: &Context, file_name: String, section: String, #[param(flatten)] dialect: Dialect) -> Result<Dict> {
    Ok(dialect.read(cx, &file_name)?.1.options(Some(&section)))
}

/// Sets options in an INI file, and gives what each was `before` and `after`.
#[function("ini.set_option")]
fn set_option(
    cx: &Scope,
    file_name: String,
    #[param(default)] sections: Dict,
    #[param(flatten)] dialect: Dialect,
    #[param(default)] no_spaces: bool,
) -> Result<Dict> {
    let state = states::OptionsPresent { name: file_name, sections, strict: false, no_spaces, dialect };
    Ok(by_state::enforce(cx, &state)?.unwrap_or_default().changes)
}

/// Removes an option from an INI file, and gives its value.
#[function("ini.remove_option")]
fn remove_option(
    cx: &Scope,
    file_name: String,
    section: Option<String>,
    option: String,
    #[param(flatten)] dialect: Dialect,
) -> Result<Option<Value>> {
    let section = section.filter(|name| !name.is_empty());
    let value = dialect.read(cx, &file_name)?.1.options(section.as_deref()).get(&option);
    let sections = section.map_or_else(|| dict! { &option => () }, |section| dict! { section => vec![&option] });
    by_state::enforce(cx, &states::OptionsAbsent { name: file_name, sections, dialect }).map(|_| value)
}

/// Removes a section from an INI file, and gives its options.
#[function("ini.remove_section")]
fn remove_section(
    cx: &Scope,
    file_name: String,
    section: String,
    #[param(flatten)] dialect: Dialect,
) -> Result<Option<Dict>> {
    let options = dialect.read(cx, &file_name)?.1.options(Some(&section));
    let given = states::Sections { name: file_name, sections: Some(section.into()), dialect };
    Ok(by_state::enforce(cx, &states::SectionsAbsent { given })?.map(|_| options))
}
