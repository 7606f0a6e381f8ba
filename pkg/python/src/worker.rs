//! The worker process, and the messages that pass to and from it.

use std::cell::RefCell;
use std::time::Instant;

use zester_host::process::{Command, Exit, Helper, environment};
use zester_state::Scope;
use zester_value::{Dict, Value, json};

use crate::{Fault, interpreter};

macro_rules! sources {
    ($($name:literal),+) => {
        [$((concat!("zester_worker.", $name), include_str!(concat!("../zester_worker/", $name, ".py")))),+]
    };
}

const BOOT: &str = include_str!("../zester_worker/boot.py");
const SOURCES: &[(&str, &str)] = &sources!(
    "channel",
    "data",
    "faults",
    "functions",
    "library",
    "loader",
    "logs",
    "main",
    "native",
    "objects",
    "rendering",
    "requests",
    "shim",
    "states",
    "values",
    "watch"
);

const MOST_PLACES: usize = 100;

pub struct Worker {
    helper: RefCell<Helper>,
    /// Why it is gone.
    ended: RefCell<Option<Fault>>,
    heard: RefCell<Heard>,
    /// The changes to the environment that it knows of.
    variables: RefCell<environment::Changes>,
}

pub struct Message {
    /// `ask`, `ok` or `error`.
    pub kind: Value,
    /// Not yet decoded.
    pub content: Value,
    /// Python may have acted on the host by itself since its last message.
    pub has_acted: bool,
}

/// What its output says about its end.
#[derive(Default)]
struct Heard {
    has_spoken: bool,
    /// Before its first message, when no tree's code has run.
    last_line: String,
    /// Where `faulthandler` found it, the innermost call first.
    places: Vec<String>,
}

impl Worker {
    pub fn start(cx: &Scope) -> Result<Self, Fault> {
        let program = interpreter::find(cx)?;
        // A preview must leave no bytecode in a tree.
        let mut command = Command::new(program.to_string_lossy()).args(["-B", "-c", BOOT]);
        (command.env, command.timeout) = (Vec::new(), cx.settings.python.timeout);
        let helper = cx.start_helper(&command).map_err(|error| Fault::NoWorker(error.message))?;
        let variables = environment::changes().into();
        let worker = Self { helper: helper.into(), ended: None.into(), heard: RefCell::default(), variables };
        let sources: Dict = SOURCES.iter().copied().chain([("zester_worker", "")]).collect();
        worker.write(&sources.into())?;
        Ok(worker)
    }

    pub fn has_ended(&self) -> bool {
        self.ended.borrow().is_some()
    }

    /// `content` is already encoded.
    pub fn send(&self, kind: &str, content: Value) -> Result<(), Fault> {
        let variables = environment::changes();
        if self.variables.replace(variables.clone()) != variables {
            self.write(&vec![Value::from("environ"), variables.into_iter().collect::<Dict>().into()].into())?;
        }
        self.write(&vec![kind.into(), content].into())
    }

    fn write(&self, message: &Value) -> Result<(), Fault> {
        self.ended.borrow().clone().map_or(Ok(()), Err)?;
        let line = json::dump(message, &Default::default()).map_err(|error| self.give_up(&error.to_string()))?;
        self.helper.borrow_mut().send(line);
        Ok(())
    }

    pub fn receive(&self, deadline: Option<Instant>) -> Result<Message, Fault> {
        let heard = &mut *self.heard.borrow_mut();
        let received = self.helper.borrow_mut().receive(deadline, &mut |line| heard.take(line));
        let line = received.map_err(|exit| self.give_up(&heard.explain(exit)))?;
        heard.has_spoken = true;
        heard.places.clear();
        let parts = str::from_utf8(&line).ok().and_then(|line| json::load(line).ok()?.to_vec()?.try_into().ok());
        let [kind, content, has_acted] = parts.ok_or_else(|| self.unreadable())?;
        Ok(Message { kind, content, has_acted: Value::is_true(&has_acted) })
    }

    pub fn unreadable(&self) -> Fault {
        self.give_up("sent a message that cannot be read")
    }

    fn give_up(&self, why: &str) -> Fault {
        self.ended.borrow_mut().get_or_insert(Fault::NoWorker(format!("The Python worker {why}"))).clone()
    }
}

impl Heard {
    fn take(&mut self, line: &str) {
        let record = line.strip_prefix('\u{1}').and_then(|record| record.split_once(' '));
        match record.and_then(|(level, text)| Some((level.parse::<u32>().ok()?, text))) {
            Some((40.., text)) => tracing::error!("Python: {text}"),
            Some((30.., text)) => tracing::warn!("Python: {text}"),
            Some((_, text)) => tracing::info!("Python: {text}"),
            None => tracing::info!("Python printed: {line}"),
        }
        if !self.has_spoken {
            line.clone_into(&mut self.last_line);
        }
        // An exception's traceback has a comma before "in", and faulthandler's has none.
        let frame = line.strip_prefix("  File \"").and_then(|frame| frame.split_once("\", line "));
        if let Some((file, (number, _))) = frame.and_then(|(file, rest)| Some((file, rest.split_once(" in ")?)))
            && !file.starts_with('<')
            && number.parse::<u32>().is_ok()
            && self.places.len() < MOST_PLACES
        {
            self.places.push(format!("{file}:{number}"));
        }
    }

    fn explain(&self, exit: Exit) -> String {
        // A line of the tree says more than one of a library.
        let own = self.places.iter().find(|place| !place.contains("/lib/python3") && !place.contains("/lib64/python3"));
        let place = own.or(self.places.first()).map(|place| format!(" at {place}")).unwrap_or_default();
        match exit {
            Exit::TimedOut => format!("was killed{place}, since `python_timeout` had passed"),
            _ if !self.has_spoken => format!("{exit} as it started. It needs Python 3.6 or later. {}", self.last_line),
            _ => format!("{exit}{place}"),
        }
    }
}
