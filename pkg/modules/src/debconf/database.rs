//! debconf's database: reading it, changing it, and the undo of that.

use std::collections::BTreeMap;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use zester_host::process::Command;
use zester_host::undo::{Reverted, Reverting, Sort, Touched, Undo};
use zester_host::{Error, Host, Result, Writer};

const QUESTIONS: [&str; 2] = ["/var/cache/debconf/config.dat", "/var/cache/debconf/passwords.dat"];
const TEMPLATES: &str = "/var/cache/debconf/templates.dat";

/// One line for `debconf-set-selections`.
#[derive(Clone, Serialize, Deserialize)]
pub struct Selection {
    pub package: String,
    pub question: String,
    /// The question's type, or `seen` to set that flag.
    pub kind: String,
    pub value: String,
}

#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Question {
    pub kind: String,
    /// The answer, or else the default.
    pub value: String,
    pub owners: Vec<String>,
    pub seen: bool,
}

pub type Questions = BTreeMap<String, Question>;

impl Selection {
    pub fn holds_in(&self, questions: &Questions) -> bool {
        questions.get(&self.question).is_some_and(|question| match self.kind.as_str() {
            "seen" => question.seen == (self.value == "true"),
            _ => question.owners.contains(&self.package) && question.value == self.value,
        })
    }

    fn line(&self) -> Result<String> {
        let Self { package, question, kind, value } = self;
        let is_word =
            |word: &&String| !word.is_empty() && !word.starts_with('#') && !word.contains(char::is_whitespace);
        if ![package, question, kind].iter().all(is_word) || value.contains('\n') || value.ends_with('\\') {
            return Err(Error::Refused(format!("the answer to '{question}' does not fit on a line of selections")));
        }
        Ok(format!("{package} {question} {kind} {value}\n"))
    }
}

/// The stanzas of one of debconf's files, by name.
fn stanzas(text: &str) -> BTreeMap<&str, BTreeMap<&str, &str>> {
    let stanzas = text.split("\n\n").map(|stanza| stanza.lines().filter_map(|line| line.split_once(':')));
    let stanzas = stanzas.map(|fields| fields.map(|(name, value)| (name, value.strip_prefix(' ').unwrap_or(value))));
    stanzas.map(BTreeMap::from_iter).filter_map(|fields| Some((*fields.get("Name")?, fields))).collect()
}

/// Read from debconf's own files, so that no process is needed.
pub fn questions(host: &Host) -> Result<Rc<Questions>> {
    host.cached(|| {
        let text = |path| {
            Ok::<_, Error>(String::from_utf8_lossy(&host.read_if_present(path)?.unwrap_or_default()).into_owned())
        };
        let (templates, answers) = (text(TEMPLATES)?, [text(QUESTIONS[0])?, text(QUESTIONS[1])?].join("\n\n"));
        let templates = stanzas(&templates);
        let question = |fields: BTreeMap<&str, &str>| {
            let template = |name| templates.get(fields.get("Template")?)?.get(name).copied();
            let list = |name| fields.get(name).into_iter().flat_map(|list| list.split(", "));
            Question {
                kind: template("Type").unwrap_or("string").to_owned(),
                value: fields.get("Value").copied().or(template("Default")).unwrap_or("").to_owned(),
                owners: list("Owners").map(str::to_owned).collect(),
                seen: list("Flags").any(|flag| flag == "seen"),
            }
        };
        Ok(stanzas(&answers).into_iter().map(|(name, fields)| (name.to_owned(), question(fields))).collect())
    })
}

/// Answers may be passwords, so they go by standard input.
fn send(host: Writer, command: Command, lines: String) -> Result<()> {
    host.run(&command.env("DEBIAN_FRONTEND", "noninteractive").stdin(lines))?.checked().map(drop)
}

pub fn set(host: Writer, selection: &Selection) -> Result<()> {
    let line = selection.line()?;
    let before = questions(&host)?.get(&selection.question).cloned();
    host.journalled(Answered { selection: selection.clone(), before }, |_| {
        send(host, Command::new("debconf-set-selections"), line)
    })?;
    // It skips a line of an unknown type, and still succeeds.
    if !selection.holds_in(&*questions(&host)?) {
        let Selection { question, kind, .. } = selection;
        return Err(Error::Refused(format!("debconf did not take the answer to '{question}' of type '{kind}'")));
    }
    Ok(())
}

#[derive(Serialize, Deserialize)]
pub struct Answered {
    selection: Selection,
    before: Option<Question>,
}

impl Undo for Answered {
    const KIND: &'static str = "debconf";

    fn subject(&self) -> String {
        format!("the debconf answer {}", self.selection.question)
    }

    fn touched(&self) -> Vec<Touched> {
        let Selection { package, question, .. } = &self.selection;
        vec![Sort::Setting.whole(question, "answered"), Sort::Package.used(package, format!("{question} answered"))]
    }

    fn revert(&self, reverting: &Reverting) -> Result<Reverted> {
        let Selection { package, question, .. } = &self.selection;
        let questions = questions(reverting)?;
        let Some(now) = questions.get(question).filter(|now| Some(*now) != self.before.as_ref()) else {
            return Ok(Reverted::Already);
        };
        if !self.selection.holds_in(&questions) {
            if !reverting.force {
                return Ok(Reverted::Conflict(format!("{} has been changed since", self.subject())));
            }
            reverting.keep("debconf", format!("{package} {question} {} {}\n", now.kind, now.value).as_bytes())?;
        }
        let mut commands = String::new();
        if let Some(Question { value, seen, .. }) = &self.before {
            commands += &format!("SET {question} {value}\nFSET {question} seen {seen}\n");
        }
        if !self.before.as_ref().is_some_and(|before| before.owners.contains(package)) {
            commands += &format!("UNREGISTER {question}\n");
        }
        if !reverting.test {
            send(reverting.writer()?, Command::new("debconf-communicate").args(["--", package]), commands)?;
        }
        Ok(Reverted::restored(format!("Took back {}", self.subject())))
    }
}
