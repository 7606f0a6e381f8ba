//! The options of `tar` and `unzip` that an `archive.extracted` can give. Neither program is run.

use std::path::{Path, PathBuf};

use zester_host::archive::{Format, Naming};
use zester_host::process::split_words;
use zester_pattern::glob;
use zester_state::prelude::*;

use super::transform::Transform;

/// These name what happens anyway, or only what tar prints or packs.
const WITHOUT_EFFECT: &str = "extract get verbose gzip gunzip ungzip bzip2 xz lzma lzip lzop zstd compress uncompress \
    auto-compress overwrite overwrite-dir unlink-first wildcards wildcards-match-slash no-anchored sparse \
    preserve-permissions same-permissions same-owner delay-directory-restore no-xattrs no-acls no-selinux totals \
    show-transformed-names show-stored-names checkpoint force-local";
const WITHOUT_EFFECT_WITH_VALUE: &str = "owner group mode warning";
const WITH_EFFECT: &str = "strip-components exclude exclude-vcs anchored no-same-owner no-same-permissions \
    numeric-owner touch ignore-zeros transform xform one-top-level keep-old-files skip-old-files keep-newer-files \
    no-overwrite-dir use-compress-program";
const TAR_LETTERS: [(char, &str); 6] = [
    ('o', "no-same-owner"),
    ('m', "touch"),
    ('i', "ignore-zeros"),
    ('k', "keep-old-files"),
    ('I', "use-compress-program"),
    ('U', "unlink-first"),
];
/// The format is recognised from the content, so one of these changes nothing.
const COMPRESSORS: &str =
    "gzip pigz unpigz bzip2 pbzip2 lbzip2 xz pixz lzma zstd unzstd pzstd zstdmt lzip plzip lzop lz4";
const VCS_NAMES: &str = "CVS RCS SCCS .cvsignore .git .gitignore .gitmodules .gitattributes .svn .arch-ids {arch} \
    =RELEASE-ID =meta-update =update .bzr .bzrignore .bzrtags .hg .hgignore .hgtags _darcs";

/// What becomes of a file that is in a member's place.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Existing {
    #[default]
    Replaced,
    Kept,
    KeptUnlessOlder,
    Refused,
}

#[derive(Default)]
pub struct Options {
    pub strip_components: usize,
    pub no_same_owner: bool,
    pub no_same_permissions: bool,
    pub numeric_owner: bool,
    pub touch: bool,
    pub ignore_zeros: bool,
    pub existing: Existing,
    pub no_overwrite_dir: bool,
    /// Each pattern, and whether it has to match from a name's start.
    excluded: Vec<(String, bool)>,
    is_anchored: bool,
    /// If there are any, only these members are taken.
    members: Vec<String>,
    transforms: Vec<Transform>,
    /// The directory that all members go below.
    pub top: Option<PathBuf>,
    /// `unzip -j`: files lose their directories.
    flattens: bool,
}

fn unsupported(option: impl std::fmt::Display) -> Error {
    Error::new(format_args!("zester does not support '{option}' in the options of archive.extracted"))
}

/// As for `tar`, any start of a long option will do if it is the start of no other.
fn spelt_out(given: &str) -> Option<&'static str> {
    let known = || [WITHOUT_EFFECT, WITHOUT_EFFECT_WITH_VALUE, WITH_EFFECT].into_iter().flat_map(str::split_whitespace);
    let longer: Vec<_> = known().filter(|name| name.starts_with(given)).collect();
    known().find(|name| *name == given).or(longer.first().copied().filter(|_| longer.len() == 1))
}

impl Options {
    /// `archive` is its file name.
    pub fn parse(text: &str, format: Format, archive: &str) -> Result<Self> {
        let (mut options, mut words) = (Self::default(), split_words(text)?.into_iter().enumerate());
        let mut lists_exclusions = false;
        while let Some((position, word)) = words.next() {
            let mut next_word = || words.next().map(|(_, word)| word);
            match (word.strip_prefix("--"), format) {
                (Some(long), Format::Tar) => options.set(long, archive, next_word)?,
                _ if !word.starts_with('-') && lists_exclusions => options.excluded.push((word, true)),
                _ if !word.starts_with('-') && position > 0 => options.members.push(word),
                (_, Format::Tar) => {
                    for letter in word.chars().filter(|letter| !"-xfvzjJZapS".contains(*letter)) {
                        let long = TAR_LETTERS.iter().find(|(known, _)| *known == letter);
                        options.set(long.ok_or_else(|| unsupported(&word))?.1, archive, &mut next_word)?;
                    }
                }
                (None, Format::Zip) if word.chars().all(|letter| "-oqnjx".contains(letter)) => {
                    options.existing = if word.contains('n') { Existing::Kept } else { options.existing };
                    options.flattens |= word.contains('j');
                    lists_exclusions = word.contains('x');
                }
                (_, Format::Zip) => return Err(unsupported(word)),
            }
        }
        Ok(options)
    }

    fn set(&mut self, option: &str, archive: &str, mut next_word: impl FnMut() -> Option<String>) -> Result<()> {
        let (given, attached) = option.split_once('=').map_or((option, None), |(name, value)| (name, Some(value)));
        let name = spelt_out(given).ok_or_else(|| unsupported(format_args!("--{given}")))?;
        let mut value = || {
            let missing = || Error::new(format_args!("'--{name}' in the options of archive.extracted needs a value"));
            attached.map(str::to_owned).or_else(&mut next_word).ok_or_else(missing)
        };
        match name {
            "strip-components" => self.strip_components = zester_state::convert(name, &value()?.into())?,
            "exclude" => self.excluded.push((value()?, self.is_anchored)),
            "exclude-vcs" => self.excluded.extend(VCS_NAMES.split_whitespace().map(|name| (name.to_owned(), false))),
            "anchored" | "no-anchored" => self.is_anchored = name == "anchored",
            "no-same-owner" | "same-owner" => self.no_same_owner = name == "no-same-owner",
            "no-same-permissions" => self.no_same_permissions = true,
            "numeric-owner" => self.numeric_owner = true,
            "touch" => self.touch = true,
            "ignore-zeros" => self.ignore_zeros = true,
            "transform" | "xform" => self.transforms.extend(Transform::parse_all(&value()?)?),
            "one-top-level" => self.top = Some(attached.unwrap_or(stem(archive)).into()),
            "keep-old-files" => self.existing = Existing::Refused,
            "skip-old-files" => self.existing = Existing::Kept,
            "keep-newer-files" => self.existing = Existing::KeptUnlessOlder,
            "no-overwrite-dir" => self.no_overwrite_dir = true,
            "use-compress-program" => {
                let command = value()?;
                let program = command.split_whitespace().next().and_then(|path| path.rsplit('/').next());
                if !COMPRESSORS.split(' ').any(|known| Some(known) == program) {
                    return Err(unsupported(format_args!("--{name}={command}")));
                }
            }
            _ if WITHOUT_EFFECT_WITH_VALUE.split(' ').any(|known| known == name) => _ = value()?,
            _ => {}
        }
        Ok(())
    }

    /// As in `tar`, a pattern covers all that is below its match, and an exclusion may match from any part on.
    pub fn selects(&self, name: &str) -> bool {
        let covers = |pattern: &String, name: &str| {
            let pattern = pattern.trim_end_matches('/');
            glob::matches(pattern, name.trim_end_matches('/')) || glob::matches(&format!("{pattern}/*"), name)
        };
        let mut tails = name.match_indices('/').map(|(at, _)| &name[at + 1..]);
        (self.members.is_empty() || self.members.iter().any(|pattern| covers(pattern, name)))
            && !self.excluded.iter().any(|(pattern, _)| covers(pattern, name))
            && !tails
                .any(|tail| self.excluded.iter().any(|(pattern, is_anchored)| !is_anchored && covers(pattern, tail)))
    }

    pub fn has_renaming(&self) -> bool {
        self.flattens || !self.transforms.is_empty()
    }

    /// `None` if the options rename nothing.
    pub fn renamed(&self, name: &Path, naming: Naming) -> Result<Option<PathBuf>> {
        if !self.has_renaming() {
            return Ok(None);
        }
        let Some(text) = name.to_str() else { fail!("{} cannot be renamed, since it is not UTF-8", name.display()) };
        // A directory's name ends in a slash, so nothing is left of it.
        if self.flattens {
            return Ok(text.rsplit('/').next().filter(|_| naming == Naming::Member).map(PathBuf::from));
        }
        let text = if naming == Naming::Member { text.trim_end_matches('/') } else { text };
        Ok(Some(self.transforms.iter().try_fold(text.to_owned(), |text, it| it.apply(text, naming))?.into()))
    }
}

/// An archive's name without its endings.
fn stem(archive: &str) -> &str {
    let shorter = archive.rsplit_once('.').map_or(archive, |(stem, _)| stem);
    shorter.strip_suffix(".tar").unwrap_or(shorter)
}
