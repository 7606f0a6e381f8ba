//! The options of `tar` and `unzip` that an `archive.extracted` can give. Neither program is run.

use zester_host::archive::Format;
use zester_host::process::split_words;
use zester_pattern::glob;
use zester_state::prelude::*;

/// These name what happens anyway: the compression is recognised, and files are replaced.
const WITHOUT_EFFECT: &str = "extract verbose gzip gunzip bzip2 xz lzma zstd auto-compress overwrite wildcards \
                              preserve-permissions same-permissions same-owner";

#[derive(Default)]
pub struct Options {
    pub strip_components: usize,
    pub no_same_owner: bool,
    excluded: Vec<String>,
    /// If there are any, only these members are taken.
    members: Vec<String>,
}

impl Options {
    pub fn parse(text: &str, format: Format) -> Result<Self> {
        let (mut options, mut words) = (Self::default(), split_words(text)?.into_iter().enumerate());
        while let Some((position, word)) = words.next() {
            match word.strip_prefix("--") {
                Some(long) if format == Format::Tar => options.set(long, || words.next().map(|(_, word)| word))?,
                None if position > 0 && !word.starts_with('-') => options.members.push(word),
                _ => {
                    let known = if format == Format::Tar { "-xfvzjJapo" } else { "-oq" };
                    if !word.chars().all(|letter| known.contains(letter)) {
                        fail!("zester does not support '{word}' in the options of archive.extracted");
                    }
                    options.no_same_owner |= word.contains('o');
                }
            }
        }
        Ok(options)
    }

    fn set(&mut self, option: &str, mut next_word: impl FnMut() -> Option<String>) -> Result<()> {
        let (name, attached) = option.split_once('=').map_or((option, None), |(name, value)| (name, Some(value)));
        let mut value = || attached.map(str::to_owned).or_else(&mut next_word).unwrap_or_default();
        match name {
            "strip" | "strip-components" => self.strip_components = zester_state::convert(name, &value().into())?,
            "exclude" => self.excluded.push(value()),
            "no-same-owner" => self.no_same_owner = true,
            "owner" | "group" => _ = value(),
            _ if WITHOUT_EFFECT.split_whitespace().any(|known| known == name) => {}
            _ => fail!("zester does not support '--{name}' in the options of archive.extracted"),
        }
        Ok(())
    }

    /// As in `tar`, a pattern covers all that is below its match, and an exclusion may match from any part on.
    pub fn selects(&self, name: &str) -> bool {
        let covers = |pattern: &String, name: &str| {
            let pattern = pattern.trim_end_matches('/');
            glob::matches(pattern, name.trim_end_matches('/')) || glob::matches(&format!("{pattern}/*"), name)
        };
        let mut tails = [name].into_iter().chain(name.match_indices('/').map(|(at, _)| &name[at + 1..]));
        (self.members.is_empty() || self.members.iter().any(|pattern| covers(pattern, name)))
            && !tails.any(|tail| self.excluded.iter().any(|pattern| covers(pattern, tail)))
    }
}
