use zester_testhost::{TestHost, programs, project, wait_until};

const INSTALLED_ONLY: &str = "export PATH=/usr/sbin:/usr/bin:/sbin:/bin";

fn packaging(options: &str) -> String {
    format!("{}/cmd/dist/package.sh {options} {}/zester-call /srv/dist", project().display(), programs().display())
}

/// With `ZESTER_TEST_DIST`, the files that `make dist` left there are tested in place of fresh ones.
fn host_with_packages() -> TestHost {
    let host = TestHost::booted();
    host.sh(&match std::env::var("ZESTER_TEST_DIST") {
        Ok(folder) => format!("cp -r {folder} /srv/dist"),
        Err(_) => packaging("--level 1"),
    });
    host.sh(
        "cd /srv/dist; for file in *; do [[ $file =~ $(uname -m)|$(dpkg --print-architecture) ]] || rm $file; done",
    );
    host.sh("rm -r /etc/zester");
    host
}

#[test]
fn the_packages_start_nothing_run_the_main_job_and_leave_keys_and_journal() {
    let host = host_with_packages();
    let sh = |script: &str| host.sh(&format!("{INSTALLED_ONLY}; {script}"));
    host.write("/etc/salt/minion", "id: still-salts\n");

    sh("dpkg --install /srv/dist/*.deb");
    assert_eq!(sh("systemctl is-active zester-master zester-minion || true"), "inactive\ninactive");
    assert_eq!(
        sh("systemctl is-enabled zester-minion || true; ls /etc/salt /etc/zester | xargs"),
        "disabled\n/etc/salt: minion /etc/zester: master.example minion.example"
    );
    assert_eq!(sh("zester-call --local --out=txt grains.get id"), "local: still-salts");
    sh("dpkg-deb --fsys-tarfile /srv/dist/*.deb | tar -xO ./usr/share/man/man1/zester-key.1.gz | zgrep -c accept");
    sh("source /usr/share/bash-completion/completions/zester-call; complete -p zester-call");

    sh("cd /etc/zester; cp master.example master
        sed 's/^#master: .*/master: 127.0.0.1\\nid: web1\\nacceptance_wait_time: 1\\nrandom_reauth_delay: 1/' minion.example > minion
        systemctl enable --now zester-master zester-minion");
    wait_until("the minion answers", || {
        host.try_sh(&format!("{INSTALLED_ONLY}; zester-key -y -A || true; zester web1 test.ping")).status == 0
    });
    assert_eq!(sh("ps -o comm= -p $(systemctl show -P MainPID zester-minion)"), "zester-minion");
    assert_eq!(sh("systemctl show -P LimitNOFILE zester-minion"), "8192");
    sh("zester 'web*' user.present deploy uid=1500");
    assert_eq!(sh("id -u deploy"), "1500");

    let kept = "find /etc/zester/pki /var/lib/zester/journal -type f | sort";
    let before = sh(kept);
    sh("dpkg --purge zester");
    assert!(before.contains("minion.pem") && before.contains("journal/") && sh(kept) == before);
    assert!(!host.exists("/usr/bin/zester") && host.try_sh("pgrep zester").status == 1);

    // This host's libraries are not in rpm's database.
    sh("rpm --install --nodeps /srv/dist/*.rpm; rpm --verify --nodeps zester; systemctl enable --now zester-master");
    sh("rpm --erase zester");
    assert!(!host.exists("/usr/bin/zester") && host.try_sh("pgrep zester").status == 1 && sh(kept) == before);

    let glibc = sh("dpkg-deb --field /srv/dist/*.deb Depends | grep -oP 'libc6 \\(>= \\K[0-9.]+'");
    assert_eq!(sh("rpm -qp --requires /srv/dist/*.rpm | grep -oP 'GLIBC_\\K[0-9.]+' | sort -V | tail -n 1"), glibc);
    host.try_sh(&packaging("--glibc 2.17")).expect_failure("which is newer than 2.17");
    host.try_sh(&packaging("--megabytes 1")).expect_failure("which is more than 1 MB");

    sh("tar -xzf /srv/dist/*.tar.gz -C / --no-overwrite-dir; zester-call --local state.revert");
    assert_ne!(host.run("id", &["deploy"]).status, 0);
}
