use zester_state::{Context, Result};
use zester_value::Dict;

pub(crate) fn load(cx: &Context) -> Result<Dict> {
    Ok(cx.pillar_overrides.borrow().clone())
}
