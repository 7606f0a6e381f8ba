use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use zester_value::{Dict, Value};

use super::exchange::{Account, Exchange, Idle};
use super::{Endpoint, Identity, Session};
use crate::zmtp::{BlockingStream, Bytes};
use crate::{Error, Result};

/// How many connections carry requests side by side. With more, a fleet could keep Salt's workers busy past its timeouts.
const LANES: usize = 12;

/// Makes requests without an async runtime. It connects and signs in when it has to.
pub struct BlockingClient {
    account: Account,
    /// The first is for the requests that go alone.
    lanes: [Idle<BlockingStream>; LANES],
}

impl BlockingClient {
    /// A `session` from the daemon saves the sign-in.
    pub fn new(endpoint: Endpoint, identity: Arc<Identity>, session: Option<Session>) -> Self {
        Self { account: Account::new(endpoint, identity, session), lanes: std::array::from_fn(|_| Idle::none()) }
    }

    pub fn identity(&self) -> &Identity {
        &self.account.identity
    }

    pub fn sign_in(&mut self) -> Result<Session> {
        let sign_in = self.account.identity.sign_in()?;
        let reply = round_trip(&self.account.endpoint, &mut self.lanes[0], sign_in.message.clone())?;
        self.account.finish_sign_in(&sign_in, &reply)
    }

    /// Sends a command such as `_return`, `_serve_file` or `_pillar`, and gives its verified answer.
    pub fn request(&mut self, command: &str, fields: &Dict) -> Result<Value> {
        request(&self.account, &mut self.lanes[0], command, fields)
    }

    /// Sends a few small requests on one connection before it reads any reply. Only zester's master answers those in order.
    pub fn request_in_a_row(&mut self, requests: &[(&str, Dict)]) -> Result<Vec<Value>> {
        let (account, lane) = (&self.account, &mut self.lanes[0]);
        let exchanges = requests.iter().map(|(command, fields)| Exchange::new(account, command, fields));
        let mut exchanges = exchanges.collect::<Result<Vec<_>>>()?;
        let mut answers = Vec::new();
        if let Some(mut stream) = lane.take() {
            exchanges.iter().try_for_each(|exchange| stream.queue(exchange.message()))?;
            let timeout = account.endpoint.request_timeout;
            answers.extend(exchanges.iter_mut().map_while(|it| it.advance(stream.reply(timeout)).ok().flatten()));
            if answers.len() == requests.len() {
                lane.keep(stream);
            }
        }
        // From the first that went wrong they go one by one, with the usual retries and errors.
        for (command, fields) in &requests[answers.len()..] {
            answers.push(request(account, lane, command, fields)?);
        }
        Ok(answers)
    }

    /// Sends the requests on several connections, and gives the answers in order. One failure ends them all.
    pub fn request_side_by_side(&mut self, requests: &[(&str, Dict)]) -> Result<Vec<Value>> {
        let (account, next) = (&self.account, &AtomicUsize::new(0));
        let work = move |lane: &mut Idle<BlockingStream>| {
            let turns = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
            let answers = turns.map_while(|position| {
                let (command, fields) = requests.get(position)?;
                Some(request(account, lane, command, fields).map(|answer| (position, answer)))
            });
            answers.collect::<Result<Vec<_>>>().inspect_err(|_| next.store(requests.len(), Ordering::Relaxed))
        };
        let [own, others @ ..] = &mut self.lanes;
        let mut answers = thread::scope(|scope| {
            // A thread that cannot be had leaves its share to the rest.
            let start = |lane| thread::Builder::new().spawn_scoped(scope, move || work(lane)).ok();
            let threads: Vec<_> = others.iter_mut().take(requests.len().saturating_sub(1)).filter_map(start).collect();
            let mut answers = work(own)?;
            for thread in threads {
                answers.extend(thread.join().map_err(|_| Error::Closed)??);
            }
            Ok::<_, Error>(answers)
        })?;
        answers.sort_by_key(|(position, _)| *position);
        Ok(answers.into_iter().map(|(_, answer)| answer).collect())
    }
}

fn request(account: &Account, lane: &mut Idle<BlockingStream>, command: &str, fields: &Dict) -> Result<Value> {
    let mut exchange = Exchange::new(account, command, fields)?;
    loop {
        let reply = round_trip(&account.endpoint, lane, exchange.message());
        if let Some(answer) = exchange.advance(reply)? {
            return Ok(answer);
        }
    }
}

fn round_trip(endpoint: &Endpoint, idle: &mut Idle<BlockingStream>, message: Bytes) -> Result<Bytes> {
    if let Some(mut stream) = idle.take() {
        match stream.round_trip(message.clone(), endpoint.request_timeout) {
            Err(Error::Closed | Error::Network(_)) => {}
            reply => return reply.inspect(|_| idle.keep(stream)),
        }
    }
    let mut stream = BlockingStream::connect((&*endpoint.host, endpoint.port), endpoint.connect_timeout)?;
    stream.round_trip(message, endpoint.request_timeout).inspect(|_| idle.keep(stream))
}
