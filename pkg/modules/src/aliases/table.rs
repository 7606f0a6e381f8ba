//! The file of mail aliases.

use zester_state::prelude::*;

use zester_kit::edit::{Edit, TextFile};

enum Line {
    Alias {
        name: String,
        target: String,
        /// With the space before it.
        comment: String,
        /// The indented lines that continue the target.
        more: Vec<String>,
    },
    Other(String),
}

/// The first `#` that follows a space and is not in quotes.
pub fn comment_start(line: &str) -> Option<usize> {
    let (mut is_quoted, mut follows_space) = (false, false);
    line.find(|letter: char| {
        let starts = letter == '#' && follows_space && !is_quoted;
        is_quoted ^= letter == '"';
        follows_space = letter.is_whitespace();
        starts
    })
}

impl Line {
    fn parse(line: &str) -> Self {
        let code = comment_start(line).map_or(line, |at| &line[..at]).trim_end();
        match code.split_once(':').filter(|(name, _)| !name.contains('#') && !name.trim().is_empty()) {
            Some((name, target)) => Self::Alias {
                name: name.trim().to_owned(),
                target: target.trim().to_owned(),
                comment: Some(&line[code.len()..]).filter(|it| it.contains('#')).unwrap_or_default().to_owned(),
                more: Vec::new(),
            },
            None => Self::Other(line.trim().to_owned()),
        }
    }

    fn is_named(&self, wanted: &str) -> bool {
        matches!(self, Self::Alias { name, .. } if name == wanted)
    }

    fn text(&self) -> String {
        match self {
            Self::Alias { name, target, comment, more } => {
                let first = format!("{name}: {target}{comment}").trim_end().to_owned();
                [&first].into_iter().chain(more).flat_map(|line| [line, "\n"]).collect()
            }
            Self::Other(line) => format!("{line}\n"),
        }
    }
}

pub struct Aliases {
    file: TextFile,
    lines: Vec<Line>,
}

impl Aliases {
    pub fn read(cx: &Context) -> Result<Self> {
        let path = cx.query("config.option", vec!["aliases.file".into()], &Dict::new())?;
        let (file, mut lines) = (TextFile::foreseen(cx, path.to_string(), None)?, Vec::new());
        for line in file.text.lines() {
            let continues = line.starts_with([' ', '\t']) && !line.trim().is_empty() && !line.trim().starts_with('#');
            match lines.last_mut() {
                Some(Line::Alias { more, .. }) if continues => more.push(line.to_owned()),
                _ if continues => lines.push(Line::Other(line.to_owned())),
                _ => lines.push(Line::parse(line)),
            }
        }
        Ok(Self { file, lines })
    }

    pub fn all(&self) -> Dict {
        let pairs = self.lines.iter().filter_map(|line| {
            let Line::Alias { name, target, more, .. } = line else { return None };
            let parts: Vec<_> = [target].into_iter().chain(more).map(|part| part.trim()).collect();
            Some((name, parts.join(" ").trim().to_owned()))
        });
        pairs.collect()
    }

    pub fn target(&self, name: &str) -> Option<String> {
        self.all().get(name).map(|target| target.to_string())
    }

    /// The file with the alias in the place of its first line, or with `None` without it.
    pub fn with(mut self, name: &str, target: Option<&str>) -> Result<Option<Edit>> {
        let place = self.lines.iter().position(|line| line.is_named(name)).unwrap_or(self.lines.len());
        let comment =
            if let Some(Line::Alias { comment, .. }) = self.lines.get(place) { comment } else { "" }.to_owned();
        self.lines.retain(|line| !line.is_named(name));
        if let Some(target) = target {
            self.lines
                .insert(place, Line::Alias { name: name.into(), target: target.into(), comment, more: Vec::new() });
        }
        self.file.edit(&self.lines.iter().map(Line::text).collect::<String>())
    }
}
