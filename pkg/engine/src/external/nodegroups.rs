//! The nodegroups that a minion is in.

use zester_state::prelude::*;
use zester_target::{DELIMITER, Kind, Subject, Target};

use super::pillar::Asked;

#[derive(Params)]
pub struct Options {
    /// The key of the list.
    pillar_name: Option<String>,
}

pub fn pillar(asked: &Asked, options: Options) -> Result<Dict> {
    Ok(dict! { options.pillar_name.unwrap_or_else(|| "nodegroups".into()) => of_minion(asked, |_| true)? })
}

/// Of those that are wanted, in the order of the settings.
pub fn of_minion(asked: &Asked, is_wanted: impl Fn(&str) -> bool) -> Result<Vec<String>> {
    let (all, mut own) = (&asked.cx.settings.nodegroups, Vec::new());
    for name in all.keys().map(|name| name.to_string()).filter(|name| is_wanted(name)) {
        let target = Target::parse(&name, Kind::Nodegroup, all, DELIMITER)?;
        let pillar = if target.reads_pillar() { asked.without_overrides()? } else { &asked.data };
        own.extend(
            target.matches(&Subject { id: asked.request.id, grains: asked.request.grains, pillar }).then_some(name),
        );
    }
    Ok(own)
}
