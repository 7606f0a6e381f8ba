use std::time::Duration;

use zester_host::http::redacted;
use zester_pattern::{Flags, Regex};
use zester_state::prelude::*;

use super::answer::{Extras, Reading};
use super::request::Sending;
use super::{USUAL_INTERVAL, USUAL_WAIT, repeat};

choices!(
    enum Matching {
        Text = "string",
        Pattern = "pcre",
        List = "list",
    }
);

/// A request, and what its answer has to be.
#[derive(Params)]
#[params(unsupported = "test_url")]
struct Probe {
    /// The URL.
    name: String,
    /// Text that the body has to hold.
    #[param(name = "match")]
    wanted: Option<String>,
    /// With `pcre` it is a regular expression.
    #[param(default = "string")]
    match_type: Matching,
    /// The status that it has to have, or a list of such.
    status: Option<Vec<String>>,
    /// With `pcre` it is a regular expression.
    #[param(default = "string")]
    status_type: Matching,
    /// The pause between tries.
    #[param(default = USUAL_INTERVAL)]
    request_interval: Duration,
    /// Also give the body as data, under `dict`.
    #[param(default)]
    decode: bool,
    #[param(flatten)]
    reading: Reading,
    #[param(flatten)]
    sending: Sending,
}

fn is_found(pattern: &str, text: &str) -> Result<bool> {
    Ok(Regex::new(pattern, Flags::default())?.search(text)?.is_some())
}

impl Probe {
    /// Whether the answer is right, and a comment.
    fn judge(&self, answer: &Dict) -> Result<(bool, String)> {
        let [body, status] =
            ["body", "status"].map(|key| answer.get(key).as_ref().and_then(String::from_arg).unwrap_or_default());
        let of_body = self.wanted.as_ref().map(|wanted| match self.match_type {
            Matching::Pattern => {
                is_found(wanted, &body).map(|found| (found, format!("Match pattern \"{wanted}\" was")))
            }
            _ => Ok((body.contains(wanted), format!("Match text \"{wanted}\" was"))),
        });
        let of_status = self.status.as_ref().map(|all| match (self.status_type, all.join("|")) {
            (Matching::Pattern, any) => {
                is_found(&any, &status).map(|found| (found, format!("Status pattern \"{any}\" was")))
            }
            _ if all.contains(&status) => Ok((true, format!("Status {status} was"))),
            (Matching::Text, only) if all.len() == 1 => Ok((false, format!("Status {only} was"))),
            _ => Ok((false, format!("Statuses [{}] were", all.join(", ")))),
        });
        let findings = of_body.into_iter().chain(of_status).collect::<Result<Vec<_>>>()?;
        // As in Salt, the page of an error counts only where its status is asked for.
        let error = answer.get("error").filter(|_| self.status.is_none() || findings.iter().any(|(found, _)| !found));
        let sentences =
            findings.iter().map(|(found, what)| format!("{what} {}found.", if *found { "" } else { "not " }));
        let comment = sentences.chain(error.as_ref().map(|error| format!("({error})"))).collect::<Vec<_>>().join(" ");
        Ok((error.is_none() && findings.iter().all(|(found, _)| *found), comment))
    }

    fn review(&self) -> Result<()> {
        if self.wanted.is_none() && self.status.is_none() {
            fail!("Either match text (match) or a status code (status) is required.");
        }
        Sending::review(&self.name)?;
        self.judge(&Dict::new()).map(drop)
    }

    fn check(&self) -> Result<Check<()>> {
        self.review()
            .map(|()| Check::differs((), format!("{} would be asked (TEST MODE)", redacted(&self.name)), Dict::new()))
    }

    fn run(&self, cx: &Scope, most: Duration, is_done: impl Fn(&Dict, bool) -> bool) -> Result<Report> {
        let prepared = self.sending.prepare(cx, &self.name)?;
        if !self.sending.only_asks() {
            cx.writer()?.not_revertible("what an HTTP request changed")?;
        }
        let attempt = || {
            let answer = self.reading.answer(cx, prepared.send(cx), Extras { decode: self.decode, status: true })?;
            self.judge(&answer).map(|verdict| (answer, verdict))
        };
        match repeat(most, self.request_interval, attempt, |(answer, (is_right, _))| is_done(answer, *is_right))? {
            (answer, (true, comment)) => Ok(Report::unchanged(comment).with_details(answer)),
            (_, (false, comment)) => Err(Error::new(comment)),
        }
    }
}

/// Sends a request, and fails unless the answer has a status or a text. A preview sends nothing.
#[derive(Params)]
#[params(lenient)]
pub struct Query {
    #[param(flatten)]
    probe: Probe,
    /// How long to try again while there is no answer, or its status is from 300 on.
    #[param(default)]
    wait_for: Duration,
}

/// As `http.query`, again and again until the answer is right.
#[derive(Params)]
#[params(lenient)]
pub struct Wait {
    #[param(flatten)]
    probe: Probe,
    /// How long to try.
    #[param(default = USUAL_WAIT)]
    wait_for: Duration,
}

impl State for Query {
    type Change = ();

    const AUDITABLE: bool = false;

    fn review(&self, _: &Context) -> Result<()> {
        self.probe.review()
    }

    fn check(&self, _: &Context) -> Result<Check<()>> {
        self.probe.check()
    }

    fn apply(&self, (): (), cx: &Context, host: Writer) -> Result<Report> {
        self.probe.run(&cx.acting(host), self.wait_for, |answer, is_right| is_right || !answer.contains("error"))
    }
}

impl State for Wait {
    type Change = ();

    const AUDITABLE: bool = false;

    fn review(&self, _: &Context) -> Result<()> {
        self.probe.review()
    }

    fn check(&self, _: &Context) -> Result<Check<()>> {
        self.probe.check()
    }

    fn apply(&self, (): (), cx: &Context, host: Writer) -> Result<Report> {
        self.probe.run(&cx.acting(host), self.wait_for, |_, is_right| is_right)
    }
}
