//! `external_auth`: passwords, which a child process checks, and the tokens that they earn.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use zester_wire::crypto;
use zester_wire::operator::{Credentials, Login, Password};
use zester_wire::worker::{Outcome, Task};

use super::rights::Rights;
use super::{Caller, Standing, items};
use crate::store::Shelf;
use crate::workers::Patience;
use crate::{Error, Master, Result};

/// By the token's SHA-256, so that the database holds nothing to log in with.
const TOKENS: Shelf<Holder> = Shelf::new("token 1");
const LOGIN_TIMEOUT: Duration = Duration::from_secs(30);
const LONGEST_FIELD: usize = 1024;

#[derive(Serialize, Deserialize)]
pub struct Holder {
    name: String,
    eauth: String,
    groups: Vec<String>,
    start: f64,
    expire: f64,
}

fn now() -> f64 {
    Timestamp::now().as_duration().as_secs_f64()
}

fn digest(token: &str) -> String {
    crypto::hex(&openssl::sha::sha256(token.as_bytes()))
}

impl Master {
    /// `peer` is whoever opened the connection.
    pub(crate) async fn sign_on(self: &Arc<Self>, peer: &Caller, credentials: Credentials) -> Result<(Caller, Login)> {
        let (holder, token) = match credentials {
            Credentials::Token(token) => {
                self.blocking(move |master| Ok((master.holder_of(&token)?, Some(token)))).await?
            }
            Credentials::Password(password) => {
                let (wants_token, holder) = (password.wants_token, self.check_password(peer, password).await?);
                let token = if wants_token { Some(self.issue_token(&holder).await?) } else { None };
                (holder, token)
            }
        };
        let (rights, Holder { name, eauth, start, expire, .. }) = (self.rights_of(&holder), holder);
        let login =
            Login { name: name.clone(), eauth, token: token.clone(), start, expire, perms: rights.written.clone() };
        Ok((Caller::user(name, rights, token), login))
    }

    /// A wrong password, an unknown user and a user without rights all get one answer.
    async fn check_password(self: &Arc<Self>, peer: &Caller, password: Password) -> Result<Holder> {
        let failure = || Error::Denied("Authentication failure of type \"eauth\" occurred.".into());
        if [&password.eauth, &password.username, &password.password].iter().any(|it| it.len() > LONGEST_FIELD) {
            return Err(failure());
        }
        let source = password.source.clone().filter(|_| peer.is_owner()).or_else(|| peer.name.clone());
        let (source, name, eauth) = (source.unwrap_or_default(), password.username.clone(), password.eauth.clone());
        self.access.throttle.check(&source, &name)?;
        let turn = self.workers.logins.enter().await?;
        // Those that it waited behind may have failed.
        self.access.throttle.check(&source, &name)?;
        let (life, is_known) = (self.token_life(&password), self.access.logins.iter().any(|(it, _)| *it == eauth));
        let groups = match is_known {
            true => self.workers.ask(turn, &Task::CheckPassword(password), Patience::once(LOGIN_TIMEOUT)).await,
            false => Err(Error::Worker("`external_auth` has no such backend".into())),
        };
        let holder =
            |groups| Holder { name: name.clone(), eauth: eauth.clone(), groups, start: now(), expire: now() + life };
        let cause = match groups {
            Ok(Outcome::Groups(Some(groups))) => match holder(groups) {
                holder if self.rights_of(&holder).is_empty() => "the user has no rights".into(),
                holder => {
                    tracing::info!(user = ?name, ?eauth, source, "login");
                    return Ok(holder);
                }
            },
            Ok(_) => "the name or the password is wrong".into(),
            Err(error) => error.to_string(),
        };
        tracing::warn!(user = ?name, ?eauth, source, cause, "login refused");
        self.access.throttle.note_failure(&source, &name);
        Err(failure())
    }

    fn token_life(&self, Password { eauth, username, token_expire, .. }: &Password) -> f64 {
        let (access, choosers) = (&self.settings.access, &self.settings.access.token_expire_user_override);
        let is_named = items(&choosers.get(eauth).unwrap_or_default()).iter().any(|user| user == username.as_str());
        let chosen = token_expire.filter(|_| is_named || choosers.as_bool() == Some(true));
        chosen.map_or(access.token_expire, Duration::from_secs).as_secs_f64()
    }

    async fn issue_token(&self, holder: &Holder) -> Result<String> {
        let mut random = [0; 32];
        openssl::rand::rand_bytes(&mut random).map_err(std::io::Error::other)?;
        let token = crypto::hex(&random);
        self.store.shelve(TOKENS, digest(&token), holder)?.done().await?;
        Ok(token)
    }

    /// From today's settings, so a right that is withdrawn goes from the tokens too.
    fn rights_of(&self, Holder { name, eauth, groups, .. }: &Holder) -> Rights {
        let Some((_, table)) = self.access.logins.iter().find(|(backend, _)| backend == eauth) else {
            return Rights::default();
        };
        table.rights(|key| match key.strip_suffix('%') {
            Some(group) => groups.iter().any(|own| own == group),
            None if key == "*" => self.settings.access.permissive_acl || name == "*" || !table.has(name),
            None => key == name,
        })
    }

    /// Blocks.
    pub(super) fn holder_of(&self, token: &str) -> Result<Holder> {
        let holder = self.store.snapshot()?.shelved(TOKENS, &digest(token))?.filter(|holder| holder.expire > now());
        holder.ok_or_else(|| Error::Denied("Authentication failure of type \"token\" occurred.".into()))
    }

    /// Blocks.
    pub(crate) fn has_lapsed(&self, caller: &Caller) -> bool {
        matches!(&caller.standing, Standing::User { token: Some(token), .. } if self.holder_of(token).is_err())
    }

    /// Whether there was such a token. Blocks.
    pub(crate) fn end_token(&self, token: &str) -> Result<bool> {
        self.store.unshelve(TOKENS, digest(token)).wait()
    }

    /// Blocks.
    pub(crate) fn prune_tokens(&self) -> Result<()> {
        let expired = self.store.snapshot()?.all_shelved(TOKENS)?.into_iter().filter(|(_, it)| it.expire <= now());
        expired.for_each(|(key, _)| drop(self.store.unshelve(TOKENS, key)));
        Ok(())
    }
}
