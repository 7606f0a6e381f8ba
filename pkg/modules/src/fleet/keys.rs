use zester_state::prelude::*;

/// The ids whose keys a master on this host holds, by the state of the key.
#[function("minion.list")]
fn list(cx: &Context) -> Result<Dict> {
    let master_keys = cx.settings.pki_dir.with_file_name("master");
    let ids = |state: &'static str| {
        let folder = master_keys.join(state);
        let names = if folder.is_dir() { cx.host.list(&folder)? } else { Vec::new() };
        let keys = names.iter().filter(|name| folder.join(name).is_file()).map(|name| name.to_string_lossy());
        let mut ids: Vec<_> = keys.filter(|id| !id.starts_with('.')).map(String::from).collect();
        ids.sort_by_key(|id| id.to_lowercase());
        Ok((state, ids))
    };
    ["minions", "minions_pre", "minions_rejected", "minions_denied"].into_iter().map(ids).collect()
}
