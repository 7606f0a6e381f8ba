use std::time::Duration;

use zester_state::prelude::*;

/// Answers `True`, to show that the minion is there.
#[function("test.ping")]
fn ping(_: &Context) -> Result<bool> {
    Ok(true)
}

/// Returns `True`.
#[function("test.true")]
fn r#true(_: &Context) -> Result<bool> {
    Ok(true)
}

/// Returns `False`.
#[function("test.false")]
fn r#false(_: &Context) -> Result<bool> {
    Ok(false)
}

/// Returns its argument.
#[function("test.echo")]
fn echo(_: &Context, text: Value) -> Result<Value> {
    Ok(text)
}

/// Returns its arguments as they were parsed.
#[function("test.arg")]
fn arg(_: &Context, #[param(variadic)] args: Vec<Value>, #[param(rest)] kwargs: Dict) -> Result<Dict> {
    Ok(dict! { "args" => args, "kwargs" => kwargs })
}

/// Returns its named arguments.
#[function("test.kwarg")]
fn kwarg(_: &Context, #[param(rest)] kwargs: Dict) -> Result<Dict> {
    Ok(kwargs)
}

/// Fails with this message.
#[function("test.exception")]
fn exception(_: &Context, #[param(default = "Test Exception")] message: String) -> Result<()> {
    Err(Error::new(message))
}

/// Waits, then returns `True`.
#[function("test.sleep")]
fn sleep(_: &Context, length: Duration) -> Result<bool> {
    std::thread::sleep(length);
    Ok(true)
}

/// Ends the job with this return code.
#[function("test.retcode")]
fn retcode(cx: &Context, #[param(default = 42)] code: i32) -> Result<bool> {
    cx.set_retcode(code);
    Ok(true)
}

/// The Salt release that zester matches. The grain `zesterversion` has zester's own.
#[function("test.version")]
fn version(_: &Context) -> Result<&'static str> {
    Ok(zester_state::SALT_VERSION)
}
