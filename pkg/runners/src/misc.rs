//! Execution functions on the master and on minions, its settings, and tokens.

use std::time::Duration;

use zester_fleet::short_form;
use zester_state::Function;
use zester_state::prelude::*;
use zester_wire::operator::{Credentials, Password};

use crate::Seat;
use crate::calling::Sending;
use crate::seat::{master, master_to_change};

pub const RUNNERS: &[Function] = &[ARG, CMD, CONFIG_GET, DEL_TOKEN, EXECUTE, MK_TOKEN, SLEEP];

/// Calls an execution function on the master's own host.
#[function("salt.cmd")]
fn cmd(cx: &Scope, fun: String, #[param(variadic)] args: Vec<Value>, #[param(rest)] kwargs: Dict) -> Result<Value> {
    // The pillar is compiled when something reads it.
    kwargs.remove("with_pillar");
    let returned = cx.call_for_status(&fun, args, &kwargs);
    cx.set_retcode(returned.retcode);
    returned.value
}

/// Calls a function on minions, and gives each one's return.
#[function("salt.execute")]
fn execute(
    cx: &Scope,
    tgt: Value,
    fun: String,
    #[param(default)] arg: Vec<Value>,
    #[param(flatten)] sending: Sending,
    #[param(default)] kwarg: Dict,
) -> Result<Dict> {
    cx.writer()?;
    Ok(sending.send(cx, sending.order(&tgt, short_form::call(&fun, arg, &kwarg)?, false)?)?.values())
}

/// One of the master's settings.
#[function("config.get")]
fn config_get(
    cx: &Context,
    key: String,
    #[param(default = "")] default: Value,
    #[param(default = ":")] delimiter: String,
) -> Result<Value> {
    Ok(Value::from(Seat::of(cx)?.settings.raw.clone()).traverse(&key, &delimiter).unwrap_or(default))
}

/// Logs a user in, and gives a token.
#[function("auth.mk_token")]
fn mk_token(
    cx: &Scope,
    username: String,
    #[param(secret)] password: String,
    eauth: String,
    token_expire: Option<u64>,
) -> Result<Dict> {
    let password = Password { eauth, username, password, wants_token: true, token_expire, source: None };
    Ok(master_to_change(cx)?.sign_on(Credentials::Password(password))?.as_token())
}

/// Ends a token. False if there is none such.
#[function("auth.del_token")]
fn del_token(cx: &Scope, #[param(secret)] token: String) -> Result<bool> {
    cx.writer()?;
    Ok(master(cx)?.end_token(&token)?)
}

/// Gives its arguments back.
#[function("test.arg")]
fn arg(_: &Context, #[param(variadic)] args: Vec<Value>, #[param(rest)] kwargs: Dict) -> Result<Dict> {
    Ok(dict! { "args" => args, "kwargs" => kwargs })
}

/// Waits.
#[function("test.sleep")]
fn sleep(_: &Context, #[param(default = Duration::from_secs(10))] s_time: Duration) -> Result<bool> {
    std::thread::sleep(s_time);
    Ok(true)
}
