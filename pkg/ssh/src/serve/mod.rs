//! Standing in for one host's master. What the host sends is data: who it is comes from the roster alone.

mod files;
mod mine;

use std::cell::OnceCell;
use std::io;

use zester_engine::{Call, PillarRequest, compile_pillar, master_tops};
use zester_fileserver::SaltUrl;
use zester_recipe::Recipe;
use zester_value::{Dict, Value};

pub(crate) use files::Supply;
pub(crate) use mine::Mines;

use crate::protocol::{Answer, Data, Ending, Request};
use crate::reach::Connection;
use crate::{Host, Mission};

pub(crate) struct Server<'a> {
    mission: &'a Mission,
    host: &'a Host,
    call: &'a Call,
    pub supply: Supply<'a>,
    /// What the host has stored, if this visit is to collect its mine.
    pub mine: Option<Dict>,
    /// The secrets that the recipe names.
    sealed: OnceCell<Vec<Vec<u8>>>,
}

impl<'a> Server<'a> {
    pub fn new(mission: &'a Mission, host: &'a Host, call: &'a Call) -> Self {
        let supply = Supply::new(mission.files(), &mission.cache, &host.id, call);
        Self { mission, host, call, supply, mine: None, sealed: OnceCell::new() }
    }

    /// Answers until the job ends.
    pub fn serve(&mut self, connection: &mut Connection) -> io::Result<Ending> {
        let settings = &self.mission.settings;
        loop {
            let value = match connection.receive()? {
                Request::End(ending) => {
                    self.supply.remember(&ending.looked_up);
                    return Ok(ending);
                }
                Request::Look(lookup, ahead) => {
                    connection.send(&self.supply.answer(lookup, ahead))?;
                    continue;
                }
                Request::Content(name) => self.supply.stream(&name, connection)?.map(|()| Value::bytes([])),
                Request::Pillar { grains, saltenv, pillarenv, overrides } => {
                    let (id, grains, overrides) = (&self.host.id, &self.grains(&grains), &overrides.dict());
                    let (saltenv, pillarenv) = (saltenv.as_deref(), pillarenv.as_deref());
                    Ok(compile_pillar(settings, &PillarRequest { id, grains, saltenv, pillarenv, overrides }).into())
                }
                Request::Tops { grains } => Ok(master_tops(settings, &self.host.id, &self.grains(&grains))),
                Request::MineGet(_) if self.mine.is_some() => Err("a mine function cannot read the mine".into()),
                Request::MineGet(query) => self.mission.mine_get(&self.host.id, &query.dict()).map(Value::from),
                Request::MineStore(entries) if self.mine.is_some() => {
                    self.mine = Some(entries.dict());
                    Ok(true.into())
                }
                Request::MineStore(_) => Err("a stored mine needs a master: over SSH, mine.get asks each time".into()),
                Request::Unseal(sealed) => Ok(self.unseal(sealed.bytes()).unwrap_or_default()),
            };
            connection.send(&value.map_or_else(Answer::Fault, |value| Answer::Data(Data(value))))?;
        }
    }

    /// A host cannot disown what the roster says of it.
    fn grains(&self, claimed: &Data) -> Dict {
        let grains = claimed.dict();
        grains.extend(self.host.grains.iter().map(|(name, value)| (name, value.deep_copy())));
        grains
    }

    /// Only for a secret of the recipe that the operator named, as it is read here.
    fn unseal(&self, sealed: &[u8]) -> Option<Value> {
        let named = self.sealed.get_or_init(|| {
            let location = recipe_of(self.call).filter(|location| SaltUrl::parse(location).is_some());
            let saltenv = self.host.minion_opts.get("saltenv").filter(Value::is_true).unwrap_or("base".into());
            let recipe = location.and_then(|it| Recipe::load(&it, self.mission.files(), &saltenv.to_string()).ok());
            recipe.map(|recipe| recipe.sealed).unwrap_or_default()
        });
        named.iter().find(|known| *known == sealed)?;
        let text = zester_host::secrets::decrypt(sealed, &self.mission.settings.age_identity);
        let note =
            |cause: &String| tracing::warn!("{}: a secret is left to the host, since here {cause}", self.host.id);
        text.inspect_err(note).ok().map(|text| Value::bytes(&text[..]))
    }
}

/// Where the recipe of a `recipe.*` call is.
pub(crate) fn recipe_of(call: &Call) -> Option<String> {
    let path = call.args.first().cloned().or_else(|| call.kwargs.get("path"));
    path.filter(|_| call.function.starts_with("recipe.")).map(|path| path.to_string())
}
