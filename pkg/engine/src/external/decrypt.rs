//! Decrypting a pillar that is already merged: `decrypt_pillar`, and the `gpg` external pillar.

use zester_render::Cipher;
use zester_state::convert;
use zester_state::prelude::*;
use zester_value::secret::each_text;

use super::pillar::Asked;

pub fn everything(asked: &Asked) -> Result<()> {
    let plain = decrypted(asked, &asked.data.clone().into(), "gpg")?;
    asked.data.extend(plain.as_dict().into_iter().flat_map(Dict::iter));
    Ok(())
}

/// Decrypts what `decrypt_pillar` names, and gives the faults.
pub fn listed_keys(asked: &Asked) -> Vec<Error> {
    let Some(listed) = asked.cx.opts.get("decrypt_pillar").filter(Value::is_true) else { return Vec::new() };
    if listed.as_bool().is_some() {
        return vec![Error::new("decrypt_pillar must list the keys to decrypt")];
    }
    let entries = listed.to_vec().unwrap_or_else(|| vec![listed]).into_iter().flat_map(|entry| match entry {
        Value::Dict(renderers) => renderers.iter().collect(),
        key => vec![(key, Value::None)],
    });
    let fault = |(key, renderer): (Value, Value)| {
        let error = decrypt_key(asked, &key.to_string(), renderer).err()?;
        Some(error.context(format_args!("Failed to decrypt pillar key '{key}'")))
    };
    entries.filter_map(fault).collect()
}

fn decrypt_key(asked: &Asked, key: &str, renderer: Value) -> Result<()> {
    let setting = |name, default: &str| asked.cx.opts.get(name).filter(Value::is_true).unwrap_or(default.into());
    let (all, delimiter) = (Value::from(asked.data.clone()), setting("decrypt_pillar_delimiter", ":").to_string());
    let Some(sealed) = all.traverse(key, &delimiter) else { return Ok(()) };
    let renderer = if renderer.is_true() { renderer } else { setting("decrypt_pillar_default", "gpg") }.to_string();
    let allowed: Vec<String> = convert("decrypt_pillar_renderers", &setting("decrypt_pillar_renderers", "gpg"))?;
    if !allowed.contains(&renderer) {
        fail!("'{renderer}' is not a valid decryption renderer. Valid choices are: {}", allowed.join(", "));
    }
    let (parent, name) = match key.rsplit_once(&delimiter) {
        Some((parent, name)) => (all.traverse(parent, &delimiter), name),
        None => (Some(all), key),
    };
    let Some(Value::Dict(parent)) = parent else { fail!("it is in a list; name the list itself") };
    let name = parent.keys().find(|key| key.to_text() == name).unwrap_or(name.into());
    parent.insert(name, decrypted(asked, &sealed, &renderer)?);
    Ok(())
}

fn decrypted(asked: &Asked, sealed: &Value, renderer: &str) -> Result<Value> {
    // A master that decrypted what a minion sends would give it any secret whose encrypted form it has seen.
    if asked.cx.settings.sources.is_of_master {
        let (mut sent, mut holds_sent) = (std::collections::HashSet::new(), false);
        each_text(&asked.request.overrides.clone().into(), 0, &mut |text| {
            sent.extend([Cipher::Gpg, Cipher::Age].iter().any(|cipher| cipher.is_in(text)).then(|| text.to_owned()));
        });
        each_text(sealed, 0, &mut |text| holds_sent |= sent.contains(text));
        if holds_sent {
            fail!("the master does not decrypt what a minion sends as `pillar=`");
        }
    }
    asked.cx.decrypted(sealed, renderer)
}
