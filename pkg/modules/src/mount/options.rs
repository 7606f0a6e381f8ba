//! Comparing mount options. A file system rewrites or hides its own as it likes, so only flags and tmpfs's sizes count.

use zester_host::mounts::Mount;

/// The options that the kernel shows for every file system, each with those that cancel it.
const FLAGS: [(&str, &[&str]); 9] = [
    ("ro", &["rw"]),
    ("rw", &["ro"]),
    ("nosuid", &["suid"]),
    ("nodev", &["dev"]),
    ("noexec", &["exec"]),
    ("noatime", &["atime", "strictatime"]),
    ("nodiratime", &["diratime"]),
    ("sync", &["async"]),
    ("dirsync", &[]),
];

/// The flags that a remount clears, each with the option that asks for that.
const RESTRICTIONS: [(&str, &str); 4] = [("ro", "rw"), ("nosuid", "suid"), ("nodev", "dev"), ("noexec", "exec")];

/// These imply restrictions of their own.
const FOR_USERS: [&str; 4] = ["user", "users", "owner", "group"];

/// `512m` and `524288k` are one amount.
fn amount(value: &str) -> Option<u128> {
    let digits = value.trim_end_matches(char::is_alphabetic);
    let unit = ["", "k", "m", "g", "t"].iter().position(|unit| value[digits.len()..].eq_ignore_ascii_case(unit))?;
    Some(u128::from(digits.parse::<u64>().ok()?) << (10 * unit))
}

/// The options of `wanted` that are not in force. Of two that contradict each other, the later counts.
pub fn unmet(wanted: &[String], found: &Mount) -> Vec<String> {
    let is_shown = |flag: &str| found.options.iter().any(|option| option == flag);
    let shown = |name: &str| found.options.iter().find_map(|it| amount(it.strip_prefix(name)?.strip_prefix('=')?));
    let is_unmet = |option: &str, later: &[String]| match option.split_once('=') {
        Some((name @ ("size" | "nr_inodes"), value)) if found.fstype == "tmpfs" && !found.is_bind() => {
            // The kernel rounds a size up to whole pages.
            let step = if name == "size" { rustix::param::page_size() as u128 } else { 1 };
            let is_last = !later.iter().any(|it| it.starts_with(name));
            is_last && amount(value).is_some_and(|amount| shown(name) != Some(amount.next_multiple_of(step)))
        }
        Some(_) => false,
        None => match FLAGS.iter().find(|(flag, _)| *flag == option) {
            Some((flag, cancelling)) => !is_shown(flag) && !later.iter().any(|it| cancelling.contains(&it.as_str())),
            None => RESTRICTIONS.iter().any(|(flag, lifting)| {
                let is_renewed = later.iter().any(|it| it == flag || FOR_USERS.contains(&it.as_str()));
                *lifting == option && is_shown(flag) && !is_renewed
            }),
        },
    };
    let unmet = wanted.iter().enumerate().filter(|(at, option)| is_unmet(option, &wanted[at + 1..]));
    unmet.map(|(_, option)| option.clone()).collect()
}

/// The restrictions that are in force because fstab has `listed` them, and that are no longer wanted.
pub fn dropped(listed: &str, wanted: &[String], found: &Mount) -> Vec<String> {
    let is_dropped = |flag: &String| found.options.contains(flag) && !wanted.contains(flag);
    let restrictions = listed.split(',').filter(|option| RESTRICTIONS.iter().any(|(flag, _)| flag == option));
    restrictions.map(str::to_owned).filter(is_dropped).collect()
}
