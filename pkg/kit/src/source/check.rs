//! Finding the faults of a state's `salt://` sources and templates, without running it.

use zester_fileserver::SaltUrl;
use zester_plan::Step;
use zester_render::Source as Text;
use zester_state::prelude::*;

use super::{Language, Source};

/// A file's path and environment.
type Address = (String, String);

/// The sources that are missing, and the templates that do not render.
pub fn source_faults(cx: &Context, step: &Step) -> Result<Vec<String>> {
    let sources = |key| step.args.get(key).as_ref().and_then(Vec::<Source>::from_arg).unwrap_or_default();
    let mut alternatives = sources("source");
    if alternatives.is_empty() && matches!(&*step.function, "script" | "wait_script") {
        alternatives.extend(step.name.as_str().and_then(|line| line.split(' ').next()).map(Source::new));
    }
    let (mut faults, mut files) = (Vec::new(), Vec::new());
    for choice in sources("sources").chunks(1).chain([&alternatives[..]]).filter(|choice| !choice.is_empty()) {
        match first_found(cx, step, choice)? {
            Some(found) => files.extend(found),
            None => {
                let names: Vec<_> = choice.iter().map(Source::to_string).collect();
                faults.push(format!("The source {} does not exist in '{}'", names.join(" or "), saltenv(step)));
            }
        }
    }
    let Some(Language(Some(language))) = step.args.get("template").as_ref().and_then(Language::from_arg) else {
        return Ok(faults);
    };
    for (path, saltenv) in files {
        let bytes = cx.files().read(&path, &saltenv)?.unwrap_or_default();
        // A source that is not text is copied as it is.
        let Ok(text) = str::from_utf8(&bytes) else { continue };
        faults.extend(template_fault(cx, step, &language, Text { name: &path, saltenv: &saltenv, text }));
    }
    if let Some(text) = step.args.get("contents").as_ref().and_then(Value::as_str) {
        faults.extend(template_fault(cx, step, &language, Text { name: "<contents>", saltenv: &saltenv(step), text }));
    }
    Ok(faults)
}

fn saltenv(step: &Step) -> String {
    step.args.get("saltenv").filter(Value::is_true).map_or_else(|| step.saltenv.to_string(), |name| name.to_string())
}

fn template_fault(cx: &Context, step: &Step, language: &str, text: Text) -> Option<String> {
    // These get their values only from the states that run before.
    let has_slot = step.args.values().any(|value| value.to_string().contains("__slot__:"));
    if has_slot || text.text.contains("accumulator") {
        let parsed =
            cx.renderer().ok().filter(|_| zester_render::is_built_in_renderer(language))?.check(language, text);
        return parsed.err().map(|error| error.to_string());
    }
    let variables = dict! { "name" => &step.name, "user" => (), "group" => (), "mode" => (), "attrs" => () };
    variables.extend(step.args.iter());
    variables.insert("source", format!("salt://{}", text.name));
    let given = ["defaults", "context"].into_iter().filter_map(|key| step.args.get(key)?.as_dict().cloned());
    given.for_each(|more| variables.extend(more.iter()));
    cx.render(language, text, &variables).err().map(|error| error.message)
}

/// The files of the first source that exists. One from elsewhere than the roots is taken to exist, and has none.
fn first_found(cx: &Context, step: &Step, sources: &[Source]) -> Result<Option<Vec<Address>>> {
    for source in sources {
        let Some(url) = SaltUrl::parse(&source.url) else { return Ok(Some(Vec::new())) };
        let saltenv = url.saltenv.map_or_else(|| saltenv(step), str::to_owned);
        if cx.files().fetch(url.path, &saltenv)?.is_some() {
            return Ok(Some(vec![(url.path.to_owned(), saltenv)]));
        }
        if step.qualified_function() == "file.managed" {
            continue;
        }
        let (listing, folder) = (cx.files().listing(&saltenv)?, url.path.trim_end_matches('/'));
        if folder.is_empty() || listing.dirs.iter().any(|known| known == folder) {
            let is_selective = ["include_pat", "exclude_pat", "maxdepth"].iter().any(|key| step.args.contains(key));
            let is_inside = |path: &&String| path.strip_prefix(folder).is_some_and(|rest| rest.starts_with('/'));
            let paths = listing.files.iter().filter(is_inside).filter(|_| !is_selective);
            return Ok(Some(paths.map(|path| (path.clone(), saltenv.clone())).collect()));
        }
    }
    Ok(None)
}
