//! The setting `database`. No message from here quotes any of it but the hosts, the ports and the database's name.

use std::time::Duration;

use percent_encoding::percent_decode_str;
use tokio_postgres::Config;
use tokio_postgres::config::{Host, TargetSessionAttrs};
use zester_config::DatabaseSettings;
use zester_value::text;

use super::tls::Tls;

const FORM: &str = "postgresql://USER:PASSWORD@HOST:PORT/NAME";
const SOCKET_FOLDER: &str = "/var/run/postgresql";

pub struct Address {
    pub config: Config,
    pub tls: Tls,
    /// For messages.
    pub name: String,
}

impl Address {
    /// The error completes "the setting `database` ...".
    pub fn parse(settings: &DatabaseSettings) -> Result<Self, String> {
        let url = settings.url.trim();
        let rest = ["postgresql://", "postgres://"].iter().find_map(|scheme| url.strip_prefix(scheme));
        // Otherwise a part of the password would be taken for a name, and be shown.
        if rest
            .ok_or_else(|| format!("must have the form {FORM}"))?
            .rsplit_once('@')
            .is_some_and(|(login, _)| login.contains(['@', '/', '?']))
        {
            return Err("has a `@`, `/` or `?` in a name or a password: write them as %40, %2F and %3F".into());
        }
        let (start, query) = url.split_once('?').unwrap_or((url, ""));
        let (mut tls, mut others) = (Tls::default(), Vec::new());
        for parameter in query.split('&').filter(|parameter| !parameter.is_empty()) {
            let (name, value) = parameter.split_once('=').ok_or("has a parameter without a value")?;
            if !tls.set(name, &percent_decode_str(value).decode_utf8_lossy())? {
                others.push(parameter);
            }
        }
        let mut config: Config = format!("{start}?{}", others.join("&")).parse().map_err(|error| {
            // A `&` in this password makes a parameter of its rest.
            let cause = std::error::Error::source(&error).filter(|_| !query.contains("password="));
            format!("must have the form {FORM}{}", cause.map(|cause| format!(": {cause}")).unwrap_or_default())
        })?;
        if let Some(path) = &settings.password_file {
            let unreadable = |cause: String| format!("lacks its password: cannot read {}: {cause}", path.display());
            let bytes = std::fs::read(path).map_err(|error| unreadable(error.to_string()))?;
            config.password(
                text::decode(&bytes).map_err(|error| unreadable(error.to_string()))?.trim_end_matches(['\r', '\n']),
            );
        }
        fill_defaults(&mut config, settings.timeout);
        Ok(Self { name: name_of(&config), tls: tls.checked()?, config })
    }
}

fn fill_defaults(config: &mut Config, timeout: Duration) {
    if config.get_hosts().is_empty() {
        let addresses: Vec<_> = config.get_hostaddrs().iter().map(ToString::to_string).collect();
        for host in if addresses.is_empty() { vec![SOCKET_FOLDER.into()] } else { addresses } {
            config.host(host);
        }
    }
    if config.get_application_name().is_none() {
        config.application_name("zester");
    }
    if config.get_connect_timeout().is_none() {
        config.connect_timeout(timeout);
    }
    let probing = timeout.max(Duration::from_secs(1));
    config.tcp_user_timeout(timeout).keepalives_idle(probing).keepalives_interval(probing);
    // Of several hosts, a standby is of no use.
    config.target_session_attrs(TargetSessionAttrs::ReadWrite);
}

fn name_of(config: &Config) -> String {
    let ports = config.get_ports();
    let hosts = config.get_hosts().iter().enumerate().map(|(at, host)| {
        let port = ports.get(at).or(ports.first()).unwrap_or(&5432);
        match host {
            Host::Tcp(name) => format!("{name}:{port}"),
            Host::Unix(folder) => format!("{}:{port}", folder.display()),
        }
    });
    format!("{}/{}", hosts.collect::<Vec<_>>().join(","), config.get_dbname().or(config.get_user()).unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(url: &str) -> Result<Address, String> {
        Address::parse(&DatabaseSettings { url: url.into(), password_file: None, timeout: Duration::from_secs(10) })
    }

    #[test]
    fn a_url_is_read_as_libpq_reads_it_and_no_error_shows_its_password() {
        let address = parse("postgres://ana:se%40same@one,two:5433/site?sslmode=require&connect_timeout=3").unwrap();
        assert_eq!((&*address.name, address.config.get_password()), ("one:5432,two:5433/site", Some(&b"se@same"[..])));
        assert_eq!(parse("postgresql:///site").unwrap().name, "/var/run/postgresql:5432/site");
        for (url, cause) in [
            ("mysql://ana:sesame@db/site", "must have the form"),
            ("host=db password=sesame", "must have the form"),
            ("postgresql://ana:open@sesame@db/site", "%40"),
            ("postgresql://ana:1/sesame@db/site", "%2F"),
            ("postgresql://ana:sesame/site", "`port`"),
            ("postgresql://db/site?password=open&sesame=1", "must have the form"),
            ("postgresql://ana:sesame@db/site?sslmode=strict", "verify-full"),
            ("postgresql://ana:sesame@db/site?sslcrl=list", "`sslcrl`"),
            ("postgresql://ana:sesame@db/site?sslrootcert=system&sslmode=require", "verify-full"),
        ] {
            let error = parse(url).err().unwrap();
            assert!(error.contains(cause) && !error.contains("sesame"), "{url}: {error}");
        }
    }
}
