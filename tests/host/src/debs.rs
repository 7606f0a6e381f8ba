//! Small Debian packages in a local repository.

use crate::TestHost;

/// `deb NAME VERSION [CONTROL LINE]...` builds a package into the repository, with whatever is in `/tmp/NAME` already.
/// Every package has the configuration file `/etc/NAME.conf`. `publish` writes the repository's index.
const DEB_TOOLS: &str = r#"
deb() {
  name=$1 version=$2; shift 2
  mkdir -p /tmp/$name/{DEBIAN,etc} /srv/repo
  printf '%s\n' "Package: $name" "Version: $version" 'Architecture: all' 'Maintainer: test' 'Description: test' "$@" \
    >/tmp/$name/DEBIAN/control
  echo shipped >/tmp/$name/etc/$name.conf
  echo /etc/$name.conf >/tmp/$name/DEBIAN/conffiles
  dpkg-deb -Znone --build /tmp/$name /srv/repo/${name}_${version#*:}.deb >/dev/null
}
publish() { cd /srv/repo; apt_index >Packages; }
apt_index() {
  for file in *.deb; do
    dpkg-deb --field $file
    printf 'Filename: ./%s\nSize: %s\nSHA256: %s\n\n' $file $(stat -c %s $file) $(sha256sum <$file | cut -c-64)
  done
}
"#;

/// Leaves apt with no source but `/srv/repo`.
pub fn use_local_repository(host: &TestHost) {
    host.sh("rm -rf /etc/apt/{sources.list,sources.list.d/*,apt.conf.d/*} /var/lib/apt/lists/*");
    host.write("/etc/apt/sources.list.d/local.list", "deb [trusted=yes] file:/srv/repo ./\n");
}

/// Runs a script that may call `deb`, then publishes the repository.
pub fn build_debs(host: &TestHost, script: &str) {
    host.sh(&format!("{DEB_TOOLS}\n{script}\npublish"));
}

/// Lets apt install the servers that `make test` has downloaded.
pub fn offer_servers(host: &TestHost) {
    let debs = std::env::var("ZESTER_TEST_DEBS").expect("`make test` sets ZESTER_TEST_DEBS");
    use_local_repository(host);
    for deb in std::fs::read_dir(debs).unwrap().flatten().filter(|deb| deb.path().is_file()) {
        host.write(
            &format!("/srv/repo/{}", deb.file_name().display()).replace('%', "_"),
            std::fs::read(deb.path()).unwrap(),
        );
    }
    build_debs(host, "");
}

/// Out of a snapshot's sight, since a server writes its log and its statistics when it likes.
pub const POSTGRES_DATA: &str = "/var/tmp/postgres";

/// Starts Debian's PostgreSQL on port 5499, as the cluster `tests`. Over TCP it asks for a password.
pub fn start_postgres(host: &TestHost) {
    if !host.exists("/usr/bin/pg_createcluster") {
        offer_servers(host);
        host.sh("apt-get update; DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends postgresql");
    }
    host.sh(&format!(
        "install -d -o postgres /run/postgresql {POSTGRES_DATA}
        pg_createcluster --start --port 5499 --datadir {POSTGRES_DATA} --locale C.UTF-8 \
            $(ls /usr/lib/postgresql | tail -1) tests -- --no-sync --auth-local peer --auth-host md5"
    ));
}

/// A host whose dpkg knows only itself, which makes apt quick.
pub fn apt_host(script: &str) -> TestHost {
    let host = TestHost::new();
    use_local_repository(&host);
    host.sh("dpkg -s dpkg | grep -E '^(Package|Status|Version|Architecture|Maintainer|Description):' >/tmp/status
        mv /tmp/status /var/lib/dpkg/status; : >/var/lib/dpkg/triggers/File; rm -f /var/lib/apt/extended_states");
    build_debs(&host, script);
    host
}
