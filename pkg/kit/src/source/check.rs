//! Finding the faults of a state's templates without rendering them.

use zester_fileserver::SaltUrl;
use zester_plan::Step;
use zester_render::Source as Text;
use zester_state::prelude::*;

use super::{Language, Source};

/// The syntax errors in the `salt://` templates that a state would render.
pub fn template_faults(cx: &Context, step: &Step) -> Result<Vec<String>> {
    let Some(Language(Some(language))) = step.args.get("template").as_ref().and_then(Language::from_arg) else {
        return Ok(Vec::new());
    };
    let mut faults = Vec::new();
    for (path, saltenv) in templates(cx, step)? {
        let bytes = cx.files().read(&path, &saltenv)?.unwrap_or_default();
        // A source that is not text is copied as it is.
        let Ok(text) = str::from_utf8(&bytes) else { continue };
        let checked = cx.renderer()?.check(&language, Text { name: &path, saltenv: &saltenv, text });
        faults.extend(checked.err().map(|error| error.to_string()));
    }
    Ok(faults)
}

/// The path and environment of each.
fn templates(cx: &Context, step: &Step) -> Result<Vec<(String, String)>> {
    let sources = |key| step.args.get(key).as_ref().and_then(Vec::<Source>::from_arg).unwrap_or_default();
    let mut all = Vec::new();
    for source in sources("source") {
        all = files_of(cx, step, &source)?;
        if !all.is_empty() {
            break;
        }
    }
    for source in sources("sources") {
        all.extend(files_of(cx, step, &source)?);
    }
    Ok(all)
}

fn files_of(cx: &Context, step: &Step, source: &Source) -> Result<Vec<(String, String)>> {
    let Some(url) = SaltUrl::parse(&source.url) else { return Ok(Vec::new()) };
    let saltenv = url.saltenv.unwrap_or(&step.saltenv);
    let is_selective = ["include_pat", "exclude_pat", "maxdepth"].iter().any(|key| step.args.contains(key));
    let is_whole_folder = step.qualified_function() == "file.recurse" && !is_selective;
    let folder = format!("{}/", url.path.trim_end_matches('/'));
    let paths: Vec<String> = match is_whole_folder {
        true => cx.files().listing(saltenv)?.files.iter().filter(|path| path.starts_with(&folder)).cloned().collect(),
        false => cx.files().fetch(url.path, saltenv)?.map(|_| url.path.to_owned()).into_iter().collect(),
    };
    Ok(paths.into_iter().map(|path| (path, saltenv.to_owned())).collect())
}
