//! The kernel's watches, kept in step with folders that come, go and move.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;
use zester_jobs::state_run::Lookout;
use zester_state::prelude::*;

use super::rule::Rule;

/// Of changes between two looks. It is also the kernel's usual limit.
const MAX_CHANGES: usize = 16_384;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Change {
    /// The file or folder that has the watch.
    pub watched: PathBuf,
    pub path: PathBuf,
    pub kind: ReadFlags,
}

struct Runs {
    watch: i32,
    lookout: Lookout,
    is_on: bool,
}

pub struct Watches {
    inotify: OwnedFd,
    rules: Vec<Rule>,
    /// For each of the kernel's watches, the rules that use it and their paths to it.
    users: HashMap<i32, Vec<(usize, PathBuf)>>,
    /// For each rule, the watch on its own path.
    roots: Vec<Option<i32>>,
    runs: Option<Runs>,
    has_complained: bool,
}

impl Watches {
    pub fn new(rules: Vec<Rule>) -> Result<Self> {
        let inotify = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?;
        Ok(Self {
            inotify,
            roots: vec![None; rules.len()],
            rules,
            users: HashMap::new(),
            runs: None,
            has_complained: false,
        })
    }

    /// Leaves out what happens while `sign` is open. It shares their queue, so even the shortest run is left out whole.
    pub fn follow_runs(&mut self, sign: &Path, lookout: Lookout) -> Result<()> {
        let watch = inotify::add_watch(&self.inotify, sign, WatchFlags::OPEN | WatchFlags::CLOSE)?;
        self.runs = Some(Runs { watch, is_on: lookout.sees_run(), lookout });
        Ok(())
    }

    pub fn wait(&self, longest: Duration) {
        let timeout = PollTimeout::try_from(longest).unwrap_or(PollTimeout::MAX);
        _ = poll(&mut [PollFd::new(self.inotify.as_fd(), PollFlags::POLLIN)], timeout);
    }

    /// Watches the paths that have come to exist, or have been replaced.
    pub fn add_missing(&mut self, cx: &Context) {
        for index in 0..self.rules.len() {
            if self.roots[index].is_none_or(|root| !self.users.contains_key(&root)) {
                let (path, recurses) = (self.rules[index].path.clone(), self.rules[index].recurses);
                self.roots[index] = self.add(index, &path);
                if recurses && self.roots[index].is_some() {
                    self.add_below(cx, index, path, |_| {});
                }
            }
        }
    }

    fn add(&mut self, index: usize, path: &Path) -> Option<i32> {
        let (rule, mut mask) =
            (&self.rules[index], WatchFlags::MASK_ADD | WatchFlags::MOVE_SELF | WatchFlags::MOVED_FROM);
        mask.set(WatchFlags::CREATE | WatchFlags::MOVED_TO, rule.adds_new_folders);
        mask.set(WatchFlags::DONT_FOLLOW, path != rule.path);
        match inotify::add_watch(&self.inotify, path, mask | rule.mask) {
            Ok(watch) => {
                let users = self.users.entry(watch).or_default();
                users.retain(|(user, _)| *user != index);
                users.push((index, path.into()));
                return Some(watch);
            }
            Err(Errno::NOENT | Errno::NOTDIR) => {}
            Err(_) if std::mem::replace(&mut self.has_complained, true) => {}
            Err(Errno::NOSPC) => tracing::error!("cannot watch {}: raise fs.inotify.max_user_watches", path.display()),
            Err(cause) => tracing::error!("cannot watch {}: {cause}", path.display()),
        }
        None
    }

    /// Watches the folders below `top`, and tells of everything there as if it had just been made.
    fn add_below(&mut self, cx: &Context, index: usize, top: PathBuf, mut found: impl FnMut(Change)) {
        let mut folders = vec![top];
        while let Some(watched) = folders.pop() {
            for path in cx.host.list(&watched).unwrap_or_default().into_iter().map(|name| watched.join(name)) {
                let (is_folder, mut kind) = (path.symlink_metadata().is_ok_and(|it| it.is_dir()), ReadFlags::CREATE);
                if is_folder && !self.rules[index].excludes(&path) && self.add(index, &path).is_some() {
                    folders.push(path.clone());
                }
                kind.set(ReadFlags::ISDIR, is_folder);
                found(Change { watched: watched.clone(), path, kind });
            }
        }
    }

    /// A watch goes with its inode, and would go on reporting under a path that is no longer its own.
    fn drop_below(&mut self, index: usize, top: &Path) {
        self.users.retain(|watch, users| {
            users.retain(|(user, path)| *user != index || !path.starts_with(top));
            if users.is_empty() {
                _ = inotify::remove_watch(&self.inotify, *watch);
            }
            !users.is_empty()
        });
        self.roots[index] = self.roots[index].filter(|_| top != self.rules[index].path);
    }

    /// Adds what the kernel has queued to `changes`.
    pub fn read(&mut self, cx: &Context, changes: &mut Vec<Change>) -> Result<()> {
        let saw_run = self.runs.as_ref().is_some_and(|runs| runs.lookout.sees_run());
        let (mut buffer, mut queued) = ([MaybeUninit::uninit(); 4096], Vec::new());
        let mut reader = inotify::Reader::new(&self.inotify, &mut buffer);
        while queued.len() < MAX_CHANGES || !reader.is_buffer_empty() {
            let event = match reader.next() {
                Err(Errno::AGAIN) => break,
                event => event?,
            };
            let name = event.file_name().map(|name| PathBuf::from(OsStr::from_bytes(name.to_bytes())));
            queued.push((event.wd(), event.events(), name));
        }
        // Something else has opened the sign, or a run's end was lost in an overflow.
        if let Some(runs) =
            self.runs.as_mut().filter(|runs| !saw_run && queued.iter().all(|event| event.0 != runs.watch))
        {
            runs.is_on = false;
        }
        let mut has_overflowed = false;
        for (watch, kind, name) in queued {
            has_overflowed |= kind.contains(ReadFlags::QUEUE_OVERFLOW);
            match &mut self.runs {
                Some(runs) if runs.watch == watch => runs.note(kind),
                Some(Runs { is_on: true, .. }) => self.follow(cx, watch, kind, name, &mut Vec::new()),
                _ => self.follow(cx, watch, kind, name, changes),
            }
        }
        if has_overflowed || changes.len() > MAX_CHANGES {
            tracing::warn!(
                "files changed more than {MAX_CHANGES} times between two looks, and some changes are not told"
            );
            changes.truncate(MAX_CHANGES);
        }
        self.add_missing(cx);
        Ok(())
    }

    fn follow(&mut self, cx: &Context, watch: i32, kind: ReadFlags, name: Option<PathBuf>, told: &mut Vec<Change>) {
        let users =
            if kind.contains(ReadFlags::IGNORED) { self.users.remove(&watch) } else { self.users.get(&watch).cloned() };
        let mut is_told = false;
        for (index, watched) in users.unwrap_or_default() {
            let (path, rule) =
                (name.as_ref().map_or_else(|| watched.clone(), |name| watched.join(name)), &self.rules[index]);
            if !is_told && rule.wants(kind, &path) {
                is_told = true;
                told.push(Change { watched, path: path.clone(), kind });
            }
            let has_arrived =
                kind.contains(ReadFlags::ISDIR) && kind.intersects(ReadFlags::CREATE | ReadFlags::MOVED_TO);
            if kind.contains(ReadFlags::ISDIR | ReadFlags::MOVED_FROM)
                || kind.contains(ReadFlags::MOVE_SELF) && path == rule.path
            {
                self.drop_below(index, &path);
            } else if has_arrived && rule.adds_new_folders && !rule.excludes(&path) && self.add(index, &path).is_some()
            {
                let mut inside = Vec::new();
                self.add_below(cx, index, path, |change| {
                    inside.extend(kind.contains(ReadFlags::CREATE).then_some(change))
                });
                told.extend(inside.into_iter().filter(|change| self.rules[index].wants(change.kind, &change.path)));
            }
        }
    }
}

impl Runs {
    fn note(&mut self, kind: ReadFlags) {
        // Only another beacon opens the sign for writing, and its opening looks like a run's.
        self.is_on = kind.contains(ReadFlags::OPEN) || kind.contains(ReadFlags::CLOSE_WRITE) && self.lookout.sees_run();
    }
}
