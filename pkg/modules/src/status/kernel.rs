//! The kernel's tables in `/proc`, as `status.*` and `ps.*` both read them.

use zester_state::prelude::*;

pub fn file(cx: &Context, name: &str) -> Result<String> {
    Ok(String::from_utf8_lossy(&cx.host.read(format!("/proc/{name}"))?).into_owned())
}

/// Each line of a table, as its label and the whole numbers after it.
pub type Rows = Vec<(String, Vec<u64>)>;

fn labelled(label: &str, rest: &str) -> (String, Vec<u64>) {
    (label.trim().trim_end_matches(':').to_owned(), rest.split_whitespace().flat_map(str::parse).collect())
}

/// Of `stat`, `vmstat` or `meminfo`.
pub fn rows(cx: &Context, name: &str) -> Result<Rows> {
    Ok(file(cx, name)?.lines().filter_map(|line| line.split_once(' ')).map(|(label, it)| labelled(label, it)).collect())
}

/// The first number of a row, or 0.
pub fn first(rows: &Rows, label: &str) -> u64 {
    rows.iter().find(|(known, _)| known == label).and_then(|(_, numbers)| numbers.first().copied()).unwrap_or(0)
}

/// Each interface's counters: eight for what it received, and eight for what it sent.
pub fn interfaces(cx: &Context) -> Result<Rows> {
    Ok(file(cx, "net/dev")?
        .lines()
        .filter_map(|line| line.rsplit_once(':'))
        .map(|(name, it)| labelled(name, it))
        .collect())
}

/// Each block device's major and minor number, and then its counters.
pub fn disks(cx: &Context) -> Result<Rows> {
    let disk = |line: &str| {
        let mut words: Vec<_> = line.split_whitespace().collect();
        let name = (words.len() > 2).then(|| words.remove(2))?;
        Some(labelled(name, &words.join(" ")))
    };
    Ok(file(cx, "diskstats")?.lines().filter_map(disk).collect())
}

/// Gives the values their names, which are separated by spaces. `_` leaves one out.
pub fn named<T: Into<Value>>(names: &str, values: impl IntoIterator<Item = T>) -> Dict {
    names.split_whitespace().zip(values).filter(|(name, _)| *name != "_").collect()
}

pub struct Login {
    pub pid: i32,
    pub terminal: String,
    pub user: String,
    pub host: String,
    pub since: u32,
}

/// The sessions in `/run/utmp`, by the layout of utmp(5).
pub fn logins(cx: &Context) -> Result<Vec<Login>> {
    const USER_PROCESS: i16 = 7;
    let records = cx.host.read_if_present("/run/utmp")?.unwrap_or_default();
    let login = |record: &[u8; 384]| {
        let text = |field: &[u8]| String::from_utf8_lossy(field).split('\0').next().unwrap_or_default().to_owned();
        let word = |at: usize| [record[at], record[at + 1], record[at + 2], record[at + 3]];
        record.starts_with(&USER_PROCESS.to_ne_bytes()).then(|| Login {
            pid: i32::from_ne_bytes(word(4)),
            terminal: text(&record[8..40]),
            user: text(&record[44..76]),
            host: text(&record[76..332]),
            since: u32::from_ne_bytes(word(340)),
        })
    };
    Ok(records.as_chunks().0.iter().filter_map(login).collect())
}

/// A time in the host's zone, by a format of Python's `strftime`.
pub fn local_time(time: jiff::Timestamp, format: &str) -> Result<String> {
    use jiff::fmt::strtime::{BrokenDownTime, Config, PosixCustom};
    let (config, zoned) =
        (Config::new().custom(PosixCustom::new()).lenient(true), time.to_zoned(jiff::tz::TimeZone::system()));
    Ok(BrokenDownTime::from(&zoned).to_string_with_config(&config, format.replace("%f", "%6f"))?)
}
