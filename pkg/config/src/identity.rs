//! The id of a minion whose settings give none. DNS is never asked: it can hang, and its answer can change.

use std::io::ErrorKind;
use std::path::Path;

use zester_value::{Value, file};

use crate::reader::Reader;
use crate::{Error, MAX_FILE};

/// Lists that block advertising make it large.
const MAX_HOSTS_FILE: u64 = 128 << 20;

/// The id, and whether it is generated.
pub(crate) fn minion_id(reader: &mut Reader, id_file: &Path) -> (String, bool) {
    let id = reader.get::<Option<String>>("id", "").or_else(|| remembered(reader, id_file));
    let is_generated = id.is_none();
    let id = id.unwrap_or_else(|| from_host_name(reader));
    let id = match reader.get::<Option<String>>("append_domain", ()) {
        Some(domain) if !id.ends_with(&domain) && !id.ends_with('.') => format!("{id}.{domain}"),
        _ => id,
    };
    reader.raw().insert("id", &id);
    (id, is_generated)
}

/// Empty if the file is missing or not for this user. Any other fault would silently make this another minion.
fn text_of(path: &Path, limit: u64, reader: &mut Reader) -> String {
    match file::read(path, limit) {
        Ok(bytes) => return String::from_utf8(bytes).unwrap_or_default(),
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::PermissionDenied) => {}
        Err(cause) => reader.fail(Error::Read { path: path.into(), cause }),
    }
    String::new()
}

fn remembered(reader: &mut Reader, id_file: &Path) -> Option<String> {
    let text = reader.get::<bool>("minion_id_caching", true).then(|| text_of(id_file, MAX_FILE, reader))?;
    let id = text.trim_start_matches('\u{feff}').lines().next()?.trim();
    (!id.is_empty() && id != "localhost").then(|| id.into())
}

fn from_host_name(reader: &mut Reader) -> String {
    let host = nix::unistd::gethostname().map_or("localhost".into(), |name| name.to_string_lossy().into_owned());
    let hosts = text_of(Path::new("/etc/hosts"), MAX_HOSTS_FILE, reader);
    let mut id = qualified(&host, &hosts).to_owned();
    if reader.get("minion_id_lowercase", false) {
        id = id.to_lowercase();
    }
    let short = match reader.raw().get("minion_id_remove_domain") {
        Some(Value::Bool(true)) => id.split('.').next(),
        Some(Value::Str(domain)) => id.strip_suffix(&format!(".{domain}")),
        _ => None,
    };
    short.unwrap_or(&id).into()
}

/// The first name with a domain on the host's line of `/etc/hosts`.
fn qualified<'a>(host: &'a str, hosts: &'a str) -> &'a str {
    let names = |line: &'a str| line.split('#').next().unwrap_or("").split_whitespace().skip(1);
    let line = hosts.lines().find(|line| names(line).any(|name| name == host));
    line.and_then(|line| names(line).find(|name| name.contains('.') && !name.starts_with("localhost"))).unwrap_or(host)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_hosts_file_supplies_the_domain() {
        let hosts = "127.0.0.1 localhost.localdomain db\n# 10.0.0.2 old.example web\n10.0.0.1 web.example.org web\n";
        assert_eq!(["web", "db", "x"].map(|host| super::qualified(host, hosts)), ["web.example.org", "db", "x"]);
    }
}
