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

/// The releases of zester, of the Salt that it matches, of OpenSSL and of the system.
#[function("test.versions_information")]
fn versions_information(cx: &Context) -> Result<Dict> {
    let grain = |name| cx.grains().get(name).unwrap_or_default();
    Ok(dict! {
        "Salt Version" => dict! { "Salt" => zester_state::SALT_VERSION },
        "Zester Version" => dict! { "zester" => grain("zesterversion") },
        "Dependency Versions" => dict! { "OpenSSL" => openssl::version::version() },
        "System Versions" => dict! {
            "dist" => format!("{} {}", grain("os"), grain("osrelease")),
            "machine" => grain("cpuarch"),
            "release" => grain("kernelrelease"),
            "system" => grain("kernel"),
        },
    })
}

/// `test.versions_information`, as text.
#[function("test.versions_report")]
fn versions_report(cx: &Context) -> Result<String> {
    let section = |(title, versions): (Value, Value)| {
        let lines = versions.as_dict().into_iter().flat_map(Dict::iter);
        format!("{title}:{}", lines.map(|(name, it)| format!("\n{:>10}: {it}", name.to_string())).collect::<String>())
    };
    Ok(versions_information(cx)?.iter().map(section).collect::<Vec<_>>().join("\n\n"))
}

/// Waits for up to this long, then returns `True`.
#[function("test.rand_sleep")]
fn rand_sleep(cx: &Context, #[param(default = 60)] max: u64) -> Result<bool> {
    sleep(cx, Duration::from_secs(fastrand::u64(..=max)))
}

/// The Python type of each argument.
#[function("test.arg_type")]
fn arg_type(cx: &Context, #[param(variadic)] args: Vec<Value>, #[param(rest)] kwargs: Dict) -> Result<Dict> {
    let class = |value: &Value| Value::from(format!("<class '{}'>", value.type_name()));
    arg(cx, args.iter().map(class).collect(), kwargs.iter().map(|(name, value)| (name, class(&value))).collect())
}

/// The arguments as Python would print them.
#[function("test.arg_repr")]
fn arg_repr(_: &Context, #[param(variadic)] args: Vec<Value>, #[param(rest)] kwargs: Dict) -> Result<Dict> {
    Ok(dict! { "args" => Value::Tuple(args.into()).to_string(), "kwargs" => Value::from(kwargs).to_string() })
}

/// Returns its argument, to try an outputter on.
#[function("test.outputter")]
fn outputter(_: &Context, data: Value) -> Result<Value> {
    Ok(data)
}

/// Calls a function with these named arguments, and gives `None` if it fails.
#[function("test.try_")]
fn attempt(
    cx: &Scope,
    module: String,
    /// Give the error in place of `None`.
    #[param(default)]
    return_try_exception: bool,
    #[param(rest)] kwargs: Dict,
) -> Result<Value> {
    let outcome = cx.call(&module, Vec::new(), &kwargs);
    Ok(outcome.unwrap_or_else(|error| return_try_exception.then_some(error.message).into()))
}
