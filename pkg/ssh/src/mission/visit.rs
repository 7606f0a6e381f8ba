//! One job on one host, over one connection.

use std::io;

use zester_engine::{Call, Return};
use zester_fileserver::FileSource;
use zester_python::Kind;
use zester_value::{Dict, Value};

use super::{Mission, Outcome};
use crate::Host;
use crate::protocol::{Data, Ending, Order};
use crate::reach::{Failure, Finished, Launch};
use crate::serve::Server;

/// What a master shares with its minions. The rest of the settings can hold secrets.
const SHARED: &str = "top_file_merging_strategy env_order default_top renderer failhard state_top state_top_saltenv \
    nodegroups state_auto_order jinja_env jinja_sls_env jinja_lstrip_blocks jinja_trim_blocks";
/// salt-ssh compiles states under the master's settings, so these count too.
const INHERITED: &str = "saltenv pillarenv pillarenv_from_saltenv master_tops_first account_mode test";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    /// What the operator typed. It `is_shared` with other hosts.
    Task {
        is_shared: bool,
    },
    Confirmation,
    Mine,
}

impl Mission {
    pub(super) fn call(&self, host: &Host, call: &Call, is_shared: bool) -> Result<Outcome, Failure> {
        let ending = self.visit(host, call, Purpose::Task { is_shared })?.0;
        let Ending { value: Data(value), retcode, success, outputter, is_awaited, .. } = ending;
        let mut returned = Return { value, retcode, success, outputter: None };
        if is_awaited && call.kwargs.contains(zester_engine::CONFIRMATION_ARGUMENT) {
            self.confirm(host, call, &mut returned);
        }
        Ok(Outcome { returned, outputter })
    }

    pub(crate) fn collect_mine(&self, id: &str) -> Result<Dict, String> {
        let host = self.roster.host(id, &self.settings).map_err(|error| error.to_string())?;
        let call = Call { function: "mine.update".into(), ..Call::default() };
        let (ending, mine) = self.visit(&host, &call, Purpose::Mine).map_err(|failure| failure.to_string())?;
        if ending.success { Ok(mine) } else { Err(ending.value.0.to_string()) }
    }

    /// Also gives the mine, if that is the purpose.
    pub(super) fn visit(&self, host: &Host, call: &Call, purpose: Purpose) -> Result<(Ending, Dict), Failure> {
        let mut server = Server::new(self, host, call);
        server.mine = (purpose == Purpose::Mine).then(Dict::new);
        let launch = Launch {
            client: &self.client,
            builds: self.builds()?,
            host,
            log_level: &self.settings.log.level,
            renews: self.renews && matches!(purpose, Purpose::Task { .. }),
            needs_new_connection: purpose == Purpose::Confirmation,
        };
        let order = Order { foreseen: server.supply.foreseen(), ..self.order(host, call, purpose) };
        let mut connection = launch.start()?;
        let outcome = connection.send(&order).and_then(|()| server.serve(&mut connection));
        let end = connection.close();
        let ending = outcome.map_err(|error| self.interruption(&error, &end))?;
        end.stderr.lines().for_each(|line| tracing::debug!("{}: {}", host.id, zester_output::escape(line)));
        Ok((ending, server.mine.unwrap_or_default()))
    }

    fn order(&self, host: &Host, call: &Call, purpose: Purpose) -> Order {
        let raw = &self.settings.raw;
        let chosen = |names: &str| -> Dict {
            names.split_whitespace().filter_map(|name| Some((name, raw.get(name)?))).collect()
        };
        let defaults = Dict::new();
        defaults.extend(self.settings.uses_salt_config.then(|| ("account_mode".into(), "salt".into())));
        defaults.extend(chosen(INHERITED).iter());
        let settings = host.minion_opts.shallow_copy();
        settings.insert("id", &host.id);
        Order {
            jid: self.jid.clone(),
            user: format!("{} (ssh)", zester_wire::operator::own_user()),
            is_shared: purpose == Purpose::Task { is_shared: true },
            function: call.function.clone(),
            args: Data::of(call.args.clone()),
            kwargs: Data::of(call.kwargs.clone()),
            defaults: Data::of(defaults),
            settings: Data::of(settings),
            grains: Data::of(host.grains.clone()),
            master_opts: Data::of(chosen(SHARED)),
            has_tops: raw.get("master_tops").as_ref().is_some_and(Value::is_true),
            has_python: purpose != Purpose::Confirmation && self.has_python(host, call),
            wipes: host.wipes,
            foreseen: Vec::new(),
        }
    }

    /// Whether the host has to get the tree's Python before anything else, as it may add grains or replace functions.
    fn has_python(&self, host: &Host, call: &Call) -> bool {
        let named = [&call.kwargs, &host.minion_opts, &self.settings.raw].map(|it| it.get("saltenv"));
        let environments = named.into_iter().flatten().filter(Value::is_true).chain(["base".into()]);
        environments.map(|name| name.to_string()).any(|saltenv| {
            Kind::ON_MINIONS
                .iter()
                .any(|kind| !self.files().local_folders(&format!("_{}", kind.name()), &saltenv).is_empty())
        })
    }

    fn interruption(&self, error: &io::Error, end: &Finished) -> Failure {
        let status = end.words().find_map(|word| word.strip_prefix("failed ended ")?.split(' ').next());
        let cause = match status {
            _ if error.kind() == io::ErrorKind::InvalidData => format!("The host's answer could not be read ({error})"),
            Some(status) => format!("zester ended on the host with status {status}"),
            None => "The connection was dropped".into(),
        };
        Failure::Interrupted { cause, jid: self.jid.clone(), said: end.last_words() }
    }
}
