//! The host's end: one job, with the operator as its master.

mod files;
mod link;
mod scratch;

use std::fs::File;
use std::io::{self, BufReader, Write};
use std::os::fd::AsFd;
use std::rc::Rc;
use std::sync::Arc;

use zester_config::{MinionSettings, Setting};
use zester_engine::{Call, Engine, Origin, Return, on_large_stack};
use zester_minion::Timers;
use zester_python::Kind;
use zester_value::dict;

use crate::protocol::{self, Data, Ending, MARK, Order, READY, Request};
use link::{Line, Link};
use scratch::Scratch;

/// What makes `zester-call` the agent. It is followed by a name for its scratch folder, and a log level.
pub const FLAG: &str = "--over-ssh";

/// The status of an agent that started and then failed. The dynamic loader's is 1 or 127.
pub const REFUSED: u8 = 70;

/// It must start in the folder of its copy.
pub fn run(scratch_name: &str) -> io::Result<()> {
    let own = |stream: &dyn AsFd| stream.as_fd().try_clone_to_owned().map(File::from);
    let mut line = Line { input: BufReader::new(own(&io::stdin())?), output: own(&io::stdout())? };
    // A program that a state starts must not inherit the way to the operator.
    let nothing = File::options().read(true).write(true).open("/dev/null")?;
    nix::unistd::dup2_stdin(&nothing)?;
    nix::unistd::dup2_stdout(&nothing)?;
    let scratch = Scratch::new(scratch_name)?;
    let home = std::env::home_dir().unwrap_or_default();
    std::env::set_current_dir(home).or_else(|_| std::env::set_current_dir("/"))?;
    line.output.write_all(format!("\n{MARK}{READY}\n").as_bytes())?;
    let order = protocol::receive(&mut line.input)?;
    on_large_stack(|| serve(order, line, scratch))?
}

fn serve(mut order: Order, line: Line, scratch: Scratch) -> io::Result<()> {
    let link = Rc::new(Link::new(line, &mut order, scratch.path().join("files")));
    let (returned, is_awaited) = perform(&order, &link, &scratch).unwrap_or_else(|error| {
        (Return { value: error.message.into(), retcode: 1, success: false, outputter: None }, false)
    });
    // A run that waits needs the copy once more, to be confirmed.
    scratch.remove(order.wipes && !is_awaited);
    let Return { value, retcode, success, outputter } = returned;
    let (outputter, looked_up) = (outputter.map(str::to_owned), link.files.looked_up());
    link.tell(&Request::End(Ending { value: Data(value), retcode, success, outputter, is_awaited, looked_up }))
}

/// Also says whether the run waits to be confirmed.
fn perform(order: &Order, link: &Rc<Link>, scratch: &Scratch) -> zester_state::Result<(Return, bool)> {
    let settings = Arc::new(settings(order, scratch)?);
    settings.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    let timers = Rc::new(Timers { settings: settings.clone(), has_master: false, shares_log: false });
    if let Err(error) = Engine::new(settings.clone(), None).with_watchdog(timers.clone()).look_after_deadline() {
        tracing::error!("cannot watch the deadline of a run: {error}");
    }
    let engine = Engine::new(settings.clone(), Some(link.clone())).with_watchdog(timers);
    if order.has_python {
        let saltenv = order.kwargs.0.get("saltenv").and_then(|name| String::parse(&name));
        let environments: Vec<_> =
            ["base".to_owned()].into_iter().chain(saltenv.or(settings.saltenv.clone())).collect();
        let cx = engine.observer();
        for kind in Kind::ON_MINIONS {
            zester_python::sync(&cx, kind, &environments, &settings.python)?;
        }
    }
    let args = order.args.0.to_vec().unwrap_or_default();
    let call = Call { function: order.function.clone(), args, kwargs: order.kwargs.dict() };
    let may_wait = call.kwargs.contains(zester_engine::CONFIRMATION_ARGUMENT);
    let (jid, user) = (order.jid.clone(), order.user.clone());
    let origin = Origin::Published { jid, user, is_shared: order.is_shared, peer: None };
    let returned = engine.run(origin, vec![call]).swap_remove(0);
    Ok((returned, may_wait && engine.fate_of(&order.jid).is_none()))
}

fn settings(order: &Order, scratch: &Scratch) -> zester_state::Result<MinionSettings> {
    let given = order.settings.dict();
    let ignored = given.get("capture_ignore").and_then(|paths| Vec::<String>::parse(&paths)).unwrap_or_default();
    let ignored = [ignored, vec![scratch.path().display().to_string()]].concat();
    given.extend(dict! { "extension_modules" => scratch.path().join("extmods"), "capture_ignore" => ignored }.iter());
    let settings = MinionSettings::for_visit(&order.defaults.dict(), &given).map_err(zester_state::Error::new)?;
    // In the setting too, from which the grains are read again after a refresh.
    let configured = settings.raw.get("grains").as_ref().and_then(|it| it.as_dict().cloned()).unwrap_or_default();
    [&configured, &settings.grains].into_iter().for_each(|grains| grains.extend(order.grains.dict().iter()));
    Ok(settings)
}
