//! The operator, as the engine sees a master.

use std::cell::RefCell;
use std::fs::File;
use std::io::{self, BufReader};
use std::path::PathBuf;

use zester_state::{Error, MasterLink, Result};
use zester_value::{Dict, Value, dict, secret};

use super::files::Known;
use crate::protocol::{self, Answer, Data, Order, Request};

pub struct Line {
    pub input: BufReader<File>,
    pub output: File,
}

pub struct Link {
    line: RefCell<Line>,
    pub files: Known,
    master_opts: Value,
    has_tops: bool,
}

fn lost(cause: io::Error) -> String {
    format!("the SSH connection is lost: {cause}")
}

impl Link {
    /// `copies` is the folder for the files that a state needs on disk.
    pub fn new(line: Line, order: &mut Order, copies: PathBuf) -> Self {
        let files = Known::new(copies, std::mem::take(&mut order.foreseen));
        Self { line: line.into(), files, master_opts: order.master_opts.0.clone(), has_tops: order.has_tops }
    }

    pub fn tell(&self, request: &Request) -> io::Result<()> {
        // Encoding may compute grains, which may ask for files.
        let mut message = Vec::new();
        protocol::send(&mut message, request)?;
        io::Write::write_all(&mut self.line.borrow_mut().output, &message)
    }

    pub fn listen(&self) -> std::result::Result<Answer, String> {
        match protocol::receive(&mut self.line.borrow_mut().input).map_err(lost)? {
            Answer::Fault(cause) => Err(cause),
            answer => Ok(answer),
        }
    }

    pub fn ask(&self, request: &Request) -> std::result::Result<Answer, String> {
        self.tell(request).map_err(lost)?;
        self.listen()
    }

    fn ask_value(&self, request: &Request) -> Result<Value> {
        match self.ask(request).map_err(Error::public)? {
            Answer::Data(Data(value)) => Ok(value),
            _ => Err(Error::public("zester-ssh answered another question")),
        }
    }
}

impl MasterLink for Link {
    fn pillar(&self, grains: &Dict, saltenv: Option<&str>, pillarenv: Option<&str>, overrides: &Dict) -> Result<Dict> {
        let [saltenv, pillarenv] = [saltenv, pillarenv].map(|name| name.map(str::to_owned));
        let [grains, overrides] = [grains, overrides].map(|data| Data::of(data.clone()));
        let pillar = Data(self.ask_value(&Request::Pillar { grains, saltenv, pillarenv, overrides })?).dict();
        let decrypted = pillar.remove(secret::PILLAR_KEY).and_then(|texts| texts.to_vec()).unwrap_or_default();
        decrypted.iter().filter_map(Value::as_str).for_each(secret::note_decrypted);
        Ok(pillar)
    }

    /// The operator caches none.
    fn distrust_cached_pillar(&self) -> Result<()> {
        Ok(())
    }

    fn unseal(&self, sealed: &[u8]) -> Option<Vec<u8>> {
        self.ask_value(&Request::Unseal(Data(Value::bytes(sealed)))).ok()?.as_bytes().map(Vec::from)
    }

    fn request(&self, command: &str, fields: Dict) -> Result<Value> {
        let needs_master = |what: &str| Err(Error::public(format_args!("{what} a master, and zester-ssh has none")));
        match command {
            "_master_opts" => Ok(self.master_opts.clone()),
            "_master_tops" if !self.has_tops => Ok(dict! {}.into()),
            "_master_tops" => {
                let grains = fields.get("opts").and_then(|opts| opts.get("grains")).unwrap_or_default();
                self.ask_value(&Request::Tops { grains: Data(grains) })
            }
            "_mine_get" => self.ask_value(&Request::MineGet(Data::of(fields))),
            "_mine" => self.ask_value(&Request::MineStore(Data(fields.get("data").unwrap_or_default()))),
            "_mine_delete" | "_mine_flush" => needs_master("a stored mine needs"),
            "_minion_event" => needs_master("events need"),
            "_file_recv" => needs_master("pushing a file needs"),
            "minion_pub" | "minion_runner" => needs_master("publishing needs"),
            other => needs_master(&format!("the request {other} needs")),
        }
    }
}
