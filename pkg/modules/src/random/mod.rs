//! Numbers that spread hosts out, as over the minutes of an hour. With a seed they are the ones Salt picks.

use zester_render::Twister;
use zester_state::prelude::*;

pub const FAMILY: Family = Family { functions: &[RAND_INT, SEED], rehearsed: Rehearsed::Yes, ..Family::EMPTY };

fn below(bound: i128, seed: &Value) -> Result<u32> {
    let Some(bound) = u32::try_from(bound).ok().filter(|bound| *bound > 0) else {
        fail!("the range must hold from 1 to {} numbers", u32::MAX)
    };
    let mut twister = match (seed, seed.as_str()) {
        (Value::None, _) => Twister::from_number(fastrand::u128(..)),
        (Value::Int(number), _) => Twister::from_number(number.unsigned_abs()),
        (_, Some(text)) => Twister::from_text(text.as_bytes()),
        _ => fail!("a seed must be an integer or a string, not {}", seed.kind()),
    };
    Ok(twister.below(bound))
}

/// A number from `start` to `end`, both included. The same seed gives the same number.
#[function("random.rand_int")]
fn rand_int(
    _: &Context,
    #[param(default = 1)] start: i64,
    #[param(default = 10)] end: i64,
    #[param(default)] seed: Value,
) -> Result<i64> {
    Ok(start + i64::from(below(i128::from(end) - i128::from(start) + 1, &seed)?))
}

/// A number below `range` that depends only on `hash`, or else on the minion's id.
#[function("random.seed")]
fn seed(cx: &Context, #[param(default = 10)] range: i64, #[param(default)] hash: Value) -> Result<u32> {
    below(range.into(), &if hash.is_none() { Value::from(&cx.settings.id) } else { hash })
}
