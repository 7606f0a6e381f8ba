//! `salt://` files: asking the master about many at once, and bringing the cached copies up to date.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use zester_fileserver::{Error, FileSource, Listing, Result};
use zester_value::{Value, dict};
use zester_wire::file_view;

use super::Link;
use super::agenda::Agenda;
use super::cache::Cache;
use super::habits::Habits;
use super::questions::{self, Answer, Original, Question, Request, unexpected};

/// How often a file that changes while it is read is asked for.
const DOWNLOAD_TRIES: usize = 3;
/// A larger file is downloaded only once it is needed. This much fits one chunk of any Salt master's default size.
const SMALL_FILE: u64 = 256 << 10;
/// About how much content is asked for at once.
const BYTES_UNDER_WAY: u64 = 12 << 20;
const MOST_CHUNKS_UNDER_WAY: usize = 48;

pub(super) struct Known {
    cache: Cache,
    pub view: u32,
    agenda: RefCell<Agenda>,
}

impl Known {
    pub fn new(cache_dir: &Path) -> Self {
        let agenda = Agenda::new(Habits::new(cache_dir.join("file-habits-1"))).into();
        Self { cache: Cache(cache_dir.join("files")), view: fastrand::u32(..), agenda }
    }
}

impl Link {
    fn unreachable(&self, error: zester_wire::Error) -> Error {
        Error::Master(format!("{}: {error}", self.address))
    }

    fn takes_batches(&self) -> Result<bool> {
        Ok(self.master_settings().map_err(|error| self.unreachable(error))?.get(file_view::BATCH).is_some())
    }

    /// Without waiting for one reply to send the next request. zester's master then holds only one reply at a time.
    fn overlapping(&self, requests: &[Request]) -> Result<Vec<Value>> {
        requests.iter().for_each(|(_, fields)| _ = fields.insert(file_view::FIELD, self.files.view));
        let (in_a_row, mut client) = (requests.len() > 1 && self.takes_batches()?, self.client.borrow_mut());
        let replies = if in_a_row { client.request_in_a_row(requests) } else { client.request_side_by_side(requests) };
        replies.map_err(|error| self.unreachable(error))
    }

    /// The replies in order, in batches from a master that takes them.
    fn ask_all(&self, requests: &[Request]) -> Result<Vec<Value>> {
        if requests.len() < 2 || !self.takes_batches()? {
            return self.overlapping(requests);
        }
        let mut replies = Vec::with_capacity(requests.len());
        while let Some(rest @ [_, ..]) = requests.get(replies.len()..) {
            let batch = rest.iter().take(file_view::LARGEST_BATCH).map(|(command, fields)| {
                let request = fields.shallow_copy();
                request.insert("cmd", *command);
                request
            });
            let batch = (file_view::BATCH, dict! { "requests" => batch.collect::<Value>() });
            let reply = self.overlapping(&[batch])?.pop().unwrap_or_default();
            questions::check(&reply)?;
            let answered = reply.to_vec().filter(|answered| (1..=rest.len()).contains(&answered.len()));
            replies.extend(answered.ok_or_else(|| unexpected(file_view::BATCH))?);
        }
        Ok(replies)
    }

    fn answers(&self, questions: &[Question]) -> Result<Vec<Result<Answer>>> {
        let requests: Vec<_> = questions.iter().map(Question::requests).collect();
        let mut replies = self.ask_all(&requests.concat())?.into_iter();
        let answer = |(question, own): (&Question, &Vec<_>)| {
            question.answer(own, &replies.by_ref().take(own.len()).collect::<Vec<_>>())
        };
        Ok(questions.iter().zip(&requests).map(answer).collect())
    }

    fn ask_alone(&self, question: &Question) -> Result<Answer> {
        let requests = question.requests();
        question.answer(&requests, &self.ask_all(&requests)?)
    }

    /// Asks along with it the questions that are likely to follow. What goes wrong with those waits for their turn.
    fn ask(&self, question: &Question) -> Result<Answer> {
        let agenda = &self.files.agenda;
        if let Some(answer) = agenda.borrow_mut().answer(question) {
            return Ok(answer);
        }
        let questions = [vec![question.clone()], agenda.borrow_mut().companions(question)].concat();
        let answers = match self.answers(&questions) {
            // One request that a master hangs up on may be for a file that is never needed.
            Err(_) if questions.len() > 1 => {
                agenda.borrow_mut().stop_guessing();
                self.answers(&questions[..1])
            }
            answers => answers,
        }?;
        let mut answered = Vec::new();
        for (asked, answer) in questions.into_iter().zip(answers) {
            match answer {
                Ok(answer) => answered.push((asked, answer)),
                Err(error) if asked == *question => return Err(error),
                Err(_) => {}
            }
        }
        self.cache_small_files(&mut answered);
        let ((_, own), mut agenda) = (answered.remove(0), agenda.borrow_mut());
        answered.into_iter().for_each(|(question, answer)| agenda.keep_ahead(question, answer));
        agenda.settle(question, own.clone());
        Ok(own)
    }

    /// One that is not cached by this is downloaded at its turn, which reports why it cannot be.
    fn cache_small_files(&self, answered: &mut [(Question, Answer)]) {
        let mut stale = Vec::new();
        for answered in answered {
            if let (Question::File { saltenv, path }, Answer::File(Some(original))) = answered
                && let Some(local) = self.files.cache.place(path, saltenv).filter(|_| original.size <= SMALL_FILE)
            {
                original.is_cached = original.checksum.is_of(&local);
                stale.extend((!original.is_cached).then_some((local, original)));
            }
        }
        let mut total = 0;
        let parts = stale.split_inclusive_mut(|(_, original)| {
            total = total % BYTES_UNDER_WAY + original.size;
            total >= BYTES_UNDER_WAY
        });
        for part in parts {
            let requests: Vec<_> = part.iter().map(|(_, original)| original.chunk_request(0)).collect();
            let Ok(replies) = self.ask_all(&requests) else { return };
            for ((local, original), reply) in part.iter_mut().zip(replies) {
                let whole = |offset| if offset == 0 { questions::chunk(&reply) } else { Ok("".into()) };
                let stored = self.files.cache.download(local, &original.checksum, original.size, whole);
                original.is_cached = stored.unwrap_or(false);
            }
        }
    }

    /// The first chunk tells how large the master makes them, and the rest come several at a time.
    fn download(&self, original: &Original, local: &Path) -> Result<bool> {
        let (mut arrived, mut chunk_size) = (VecDeque::new(), 0);
        self.files.cache.download(local, &original.checksum, original.size, |offset| {
            if arrived.front().is_none_or(|(start, _)| *start != offset) {
                let end = original.size.min(offset + BYTES_UNDER_WAY);
                let next = |start: &u64| Some(start + chunk_size).filter(|next| chunk_size > 0 && *next < end);
                let starts: Vec<_> = std::iter::successors(Some(offset), next).take(MOST_CHUNKS_UNDER_WAY).collect();
                let requests: Vec<_> = starts.iter().map(|start| original.chunk_request(*start)).collect();
                arrived = starts.into_iter().zip(self.overlapping(&requests)?).collect();
            }
            let chunk = questions::chunk(&arrived.pop_front().unwrap_or_default().1)?;
            chunk_size = chunk.as_bytes().map_or(0, <[u8]>::len) as u64;
            Ok(chunk)
        })
    }

    /// The local copy, and the original's mode.
    fn fetched(&self, path: &str, saltenv: &str) -> Result<Option<(PathBuf, Option<u32>)>> {
        let Some(local) = self.files.cache.place(path, saltenv) else { return Ok(None) };
        let question = Question::File { saltenv: saltenv.into(), path: path.into() };
        for attempt in 0..DOWNLOAD_TRIES {
            let answer = if attempt == 0 { self.ask(&question) } else { self.ask_alone(&question) }?;
            let Answer::File(Some(mut original)) = answer else { return Ok(None) };
            if original.is_cached || original.checksum.is_of(&local) || self.download(&original, &local)? {
                let mode = original.mode;
                original.is_cached = true;
                self.files.agenda.borrow_mut().settle(&question, Answer::File(Some(original)));
                return Ok(Some((local, mode)));
            }
        }
        Err(Error::Master(format!("salt://{path} does not match the checksum that the master gives for it")))
    }
}

impl FileSource for Link {
    fn environments(&self) -> Result<Vec<String>> {
        match self.ask(&Question::Environments)? {
            Answer::Environments(names) => Ok(names),
            _ => Err(unexpected("_file_envs")),
        }
    }

    fn listing(&self, saltenv: &str) -> Result<Arc<Listing>> {
        match self.ask(&Question::Listing { saltenv: saltenv.into() })? {
            Answer::Listing(listing) => Ok(listing),
            _ => Err(unexpected("_file_list")),
        }
    }

    fn fetch(&self, path: &str, saltenv: &str) -> Result<Option<PathBuf>> {
        Ok(self.fetched(path, saltenv)?.map(|(local, _)| local))
    }

    fn mode(&self, path: &str, saltenv: &str) -> Result<Option<u32>> {
        Ok(self.fetched(path, saltenv)?.and_then(|(_, mode)| mode))
    }

    fn expect(&self, files: &mut dyn Iterator<Item = (String, Arc<str>)>) {
        let questions = files.map(|(path, saltenv)| Question::File { saltenv: saltenv.to_string(), path }).collect();
        self.files.agenda.borrow_mut().expect(questions);
    }

    fn doubt(&self, name: Option<&str>) {
        self.files.agenda.borrow_mut().doubt(name);
    }
}
