//! For a random host and declaration in each mode: apply converges, a second apply starts nothing, undeclared
//! attributes stay, and revert restores the host.

use fastrand::Rng;
use zester_testhost::TestHost;

use crate::{Accounts, group, hash, host, state, user};

const ROUNDS: u64 = 8;
const GROUPS: [&str; 4] = ["g0", "g1", "g2", "g3"];
const USERS: [&str; 4] = ["u0", "u1", "u2", "u3"];
const SHELLS: [&str; 3] = ["/bin/sh", "/bin/bash", "/usr/sbin/nologin"];

fn some_of(rng: &mut Rng, names: &[&'static str]) -> Vec<&'static str> {
    names.iter().copied().filter(|_| rng.bool()).collect()
}

fn random_host(rng: &mut Rng) -> String {
    let mut script = String::from("for g in g0 g1 g2 g3 spare; do groupadd $g; done\n");
    for name in some_of(rng, &USERS) {
        let (shell, groups) = (rng.choice(SHELLS).unwrap(), some_of(rng, &GROUPS).join(","));
        let options = some_of(rng, &["-m", "-c Old,1,2,3,4", "-g g0", "-e 2060-01-01", "-p opaque", "-r"]).join(" ");
        script +=
            &format!("useradd -s {shell} -G '{groups}' {options} {name}; chage -d {} {name}\n", rng.u32(1..19000));
    }
    script
}

/// An argument, and the fields of `passwd` and `shadow`, joined, that it may change.
type Declared = (String, &'static [usize]);

fn random_user(rng: &mut Rng, mode: &str, index: usize) -> Vec<Declared> {
    let mut choices: Vec<Declared> = vec![
        (format!("shell: {}", rng.choice(SHELLS).unwrap()), &[6]),
        (format!("home: /srv/homes/{index}"), &[5]),
        (format!("createhome: {}", rng.bool()), &[]),
        ("fullname: Néw Name".into(), &[4]),
        (format!("groups: {:?}", some_of(rng, &GROUPS[..3])), &[]),
    ];
    if mode == "strict" {
        choices.extend([("group: g3".into(), &[3][..]), ("password_hash: {secret: hash.age}".into(), &[8, 9])]);
    } else {
        choices.extend([
            (format!("uid: {}; allow_uid_change: true", 7000 + index), &[2][..]),
            (format!("gid: {}; allow_gid_change: true", rng.choice(GROUPS).unwrap()), &[3]),
            (format!("password: {}", hash('n')), &[8, 9]),
            ("password_lock: true".into(), &[8]),
            (format!("maxdays: {}", rng.i32(-1..100)), &[11]),
            (format!("expire: {}", rng.choice([-1, 40000]).unwrap()), &[14]),
            (format!("remove_groups: {}", rng.bool()), &[]),
            (format!("optional_groups: {:?}", some_of(rng, &["g1", "g3", "nosuch"])), &[]),
            ("persist_home: true".into(), &[]),
        ]);
    }
    choices.into_iter().filter(|_| rng.u8(..5) < 2).collect()
}

fn fields(host: &TestHost, name: &str) -> Vec<String> {
    let joined = format!("{}:{}", host.record("passwd", name), host.record("shadow", name));
    joined.split(':').map(str::to_owned).collect()
}

fn holds_for(mode: &str, seed: u64) {
    let mut rng = Rng::with_seed(seed);
    let setup = random_host(&mut rng);
    let host = host(mode, &setup);
    host.seal("hash.age", &hash('s'));
    let mut sls = group("fresh", "") + &state("group.absent", "spare", "");
    let mut declared = Vec::new();
    for (index, name) in USERS.into_iter().enumerate() {
        if rng.u8(..5) == 0 {
            sls += &state("user.absent", name, &format!("purge: {}", rng.bool() && mode != "strict"));
            continue;
        }
        let (arguments, movable): (Vec<_>, Vec<_>) = random_user(&mut rng, mode, index).into_iter().unzip();
        sls += &user(name, &arguments.join(";"));
        declared.push((name, fields(&host, name), movable.concat()));
    }
    println!("seed {seed}\n{setup}\n{sls}");

    let before = host.snapshot();
    host.apply(&sls).expect_changed();
    let (again, commands) = host.traced(&sls, &[]);
    assert!(again.expect_unchanged().status == 0 && commands.is_empty(), "{commands:?}");
    for (name, old, movable) in declared.iter().filter(|(_, old, _)| !old[0].is_empty()) {
        let new = fields(&host, name);
        let moved = (0..old.len()).find(|index| old[*index] != new[*index] && !movable.contains(index));
        assert_eq!(moved, None, "{old:?} became {new:?}");
    }
    host.sh("grpck -r");
    host.revert().expect_changed();
    host.assert_is(&before);
}

#[test]
fn in_zester_mode() {
    (0..ROUNDS).for_each(|round| holds_for("zester", round));
}

#[test]
fn in_salt_mode() {
    (0..ROUNDS).for_each(|round| holds_for("salt", 1000 + round));
}

#[test]
fn in_strict_mode() {
    (0..ROUNDS).for_each(|round| holds_for("strict", 2000 + round));
}
