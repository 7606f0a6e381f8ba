//! The `file_tree` external pillar: a folder for each host and nodegroup, whose files are values.

use std::fs;
use std::path::{Path, PathBuf};

use zester_fileserver::is_plain_name;
use zester_pattern::glob;
use zester_state::prelude::*;
use zester_value::merge;

use super::pillar::Asked;
use super::{decoded, nodegroups, read, unreadable};

const MOST_FILES: usize = 100_000;

#[derive(Params)]
pub struct Options {
    /// A relative one is looked for in each pillar root of the `pillarenv`.
    root_dir: String,
    #[param(default)]
    follow_dir_links: bool,
    /// Log the folders that a minion has none of.
    #[param(default)]
    debug: bool,
    /// `true`, or globs for the files that keep their final newline.
    keep_newline: Option<Value>,
    /// The pipe for a template that names none.
    render_default: Option<String>,
    renderer_blacklist: Option<Vec<String>>,
    renderer_whitelist: Option<Vec<String>>,
    /// Render each file.
    #[param(default)]
    template: bool,
}

pub fn pillar(asked: &Asked, options: &Options) -> Result<Dict> {
    let id = asked.request.id;
    if !is_plain_name(id) {
        fail!("the minion's id is not the name of a folder");
    }
    let keep_newline = match &options.keep_newline {
        None | Some(Value::Bool(false)) => Vec::new(),
        Some(Value::Bool(true)) => vec!["*".to_owned()],
        Some(globs) => zester_state::convert("keep_newline", globs)?,
    };
    let (mut walk, all) = (Walk { asked, options, keep_newline, open: Vec::new(), count: 0 }, Dict::new());
    for root in roots(asked, Path::new(&options.root_dir))? {
        let groups = root.join("nodegroups");
        let mut folders = nodegroups::of_minion(asked, |name| groups.join(name).exists())?;
        folders.sort();
        for folder in folders.iter().map(|name| groups.join(name)).chain([root.join("hosts").join(id)]) {
            if folder.try_exists().map_err(unreadable(&folder))? {
                merge::update(&all, &walk.folder(&folder, "")?, false);
            } else if options.debug {
                tracing::debug!(minion = id, "file_tree: there is no {}", folder.display());
            }
        }
    }
    Ok(all)
}

fn roots(asked: &Asked, root_dir: &Path) -> Result<Vec<PathBuf>> {
    if root_dir.is_absolute() {
        return fs::read_dir(root_dir).map(|_| vec![root_dir.into()]).map_err(unreadable(root_dir));
    }
    let Some(pillarenv) = asked.request.pillarenv else { fail!("its root_dir is relative, and no pillarenv is set") };
    let of_environment = asked.cx.settings.pillar_roots.iter().filter(|(name, _)| name == pillarenv);
    Ok(of_environment.flat_map(|(_, folders)| folders).map(|folder| folder.join(root_dir)).collect())
}

struct Walk<'a> {
    asked: &'a Asked<'a>,
    options: &'a Options,
    keep_newline: Vec<String>,
    /// The folders that it is in, without links.
    open: Vec<PathBuf>,
    count: usize,
}

impl Walk<'_> {
    /// `prefix` is its path below the host's or the nodegroup's own folder.
    fn folder(&mut self, folder: &Path, prefix: &str) -> Result<Dict> {
        let real = folder.canonicalize().map_err(unreadable(folder))?;
        if self.open.contains(&real) || self.open.len() >= zester_value::MAX_DEPTH {
            fail!("{} leads back to a folder above it, or is too deep", folder.display());
        }
        self.open.push(real);
        let entries = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
        let (mut paths, data): (Vec<PathBuf>, _) = (entries.map_err(unreadable(folder))?, Dict::new());
        paths.sort();
        self.count += paths.len();
        if self.count > MOST_FILES {
            fail!("it has more than {MOST_FILES} files for this minion");
        }
        for path in paths {
            let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
            let value = match path.is_dir() {
                true if path.is_symlink() && !self.options.follow_dir_links => Dict::new().into(),
                true => self.folder(&path, &format!("{prefix}{name}/"))?.into(),
                false => self.file(&path, &format!("{prefix}{name}"))?,
            };
            data.insert(name, value);
        }
        self.open.pop();
        Ok(data)
    }

    fn file(&self, path: &Path, name: &str) -> Result<Value> {
        let mut bytes = read(path)?;
        // Salt spells a file at the top `./name`.
        let is_kept = |pattern: &String| glob::matches(pattern, name) || glob::matches(pattern, &format!("./{name}"));
        if !self.keep_newline.iter().any(is_kept) {
            bytes.pop_if(|last| *last == b'\n');
        }
        if self.options.template {
            return self.rendered(&path.to_string_lossy(), decoded(&bytes, path.display())?);
        }
        Ok(String::from_utf8(bytes).map_or_else(|binary| Value::bytes(binary.into_bytes()), Value::from))
    }

    fn rendered(&self, name: &str, text: &str) -> Result<Value> {
        let (cx, Options { render_default, renderer_blacklist, renderer_whitelist, .. }) =
            (self.asked.cx, self.options);
        let default = render_default.clone().or_else(|| Some(cx.opts.get("renderer")?.to_string())).unwrap_or_default();
        let is_barred = |stage: &&str| {
            let is_in = |list: &Option<Vec<String>>| list.as_ref().map(|list| list.iter().any(|it| it == stage));
            is_in(renderer_blacklist) == Some(true) || is_in(renderer_whitelist) == Some(false)
        };
        let pipe = zester_render::shebang(text).unwrap_or(&default);
        if let Some(barred) = pipe.split('|').filter_map(|stage| stage.split_whitespace().next()).find(is_barred) {
            fail!("{name}: the renderer '{barred}' is not allowed");
        }
        let source = zester_render::Source { name, saltenv: self.asked.environment(), text };
        let document = cx.renderer()?.document(source, &default, &cx.template_variables()?, cx);
        let mut value = document.map_err(|error| Error::new(error.discreet()))?.value;
        // The line that names the pipe is no part of the value.
        if let (Some(_), Some(text)) = (zester_render::shebang(text), value.as_str().filter(|it| it.starts_with("#!")))
        {
            value = text.split_once('\n').map_or("", |(_, rest)| rest).into();
        }
        Ok(value)
    }
}
