use zester_kit::source::Algorithm;
use zester_state::convert;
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

/// The fingerprint of this minion's key, as the master shows it, or an empty string if it has none yet.
#[function("key.finger")]
fn finger(cx: &Context, hash_type: Option<Algorithm>) -> Result<String> {
    fingerprint(cx, "minion.pub", hash_type)
}

/// The fingerprint of the master's key that this minion trusts, or an empty string if it has none yet.
#[function("key.finger_master")]
fn finger_master(cx: &Context, hash_type: Option<Algorithm>) -> Result<String> {
    fingerprint(cx, "minion_master.pub", hash_type)
}

/// Salt hashes the lines between the PEM's first and last.
fn fingerprint(cx: &Context, name: &str, hash_type: Option<Algorithm>) -> Result<String> {
    let configured =
        || convert("hash_type", &cx.opts.get("hash_type").unwrap_or_default().to_string().to_lowercase().into());
    let Some(pem) = cx.host.read_if_present(cx.settings.pki_dir.join(name))? else { return Ok(String::new()) };
    let pem = String::from_utf8_lossy(&pem);
    let lines = pem.lines().filter(|line| !line.trim().is_empty() && !line.contains("-----"));
    let body: String = lines.flat_map(|line| [line, "\n"]).collect();
    let digest = openssl::hash::hash(hash_type.map_or_else(configured, Ok)?.digest(), body.as_bytes())?;
    Ok(digest.iter().map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().join(":"))
}
