use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use zester_value::yaml;

use super::*;

pub fn at(time: &str) -> Zoned {
    time.parse::<DateTime>().unwrap().to_zoned(TimeZone::UTC).unwrap()
}

/// It starts on Friday the 1st at 10:20, on clocks of its own.
struct Simulation(Schedule, Now);

impl Simulation {
    fn of(text: &str) -> Self {
        let mut it = Self(Schedule::default(), Now { wall: at("2027-01-01 10:20"), steady: Instant::now() });
        it.update(text);
        it
    }

    fn update(&mut self, text: &str) {
        self.0.update(yaml::load(text).unwrap().as_dict().unwrap(), &dict! { "tea time" => "4pm" }, &self.1);
    }

    /// The day and time of each run in the next hours, and a star for a function other than `a.b`.
    fn runs(&mut self, hours: u64) -> String {
        let (Self(schedule, now), mut runs) = (self, Vec::new());
        let end = now.steady + Duration::from_secs(hours * 3600);
        while now.steady < end {
            let star = |task: Task| if task.function == "a.b" { "" } else { "*" };
            let time = now.wall.strftime("%-d %R").to_string();
            runs.extend(schedule.take_due(now).into_iter().map(|(_, task)| format!("{time}{}", star(task))));
            let wait = schedule.wait(now).unwrap_or(Duration::MAX).min(end - now.steady);
            *now = Now { wall: &now.wall + wait, steady: now.steady + wait };
        }
        runs.join(", ")
    }
}

#[test]
fn each_kind_of_timing_and_limit_gives_its_runs() {
    let explicit =
        "skip_explicit: [time: '2027-01-01T12:00:00'], run_explicit: [{time: '1.1.27 13', time_fmt: '%d.%m.%y %H'}]";
    for (keys, hours, wanted) in [
        ("hours: 1, minutes: 30", 4, "1 10:20, 1 11:50, 1 13:20"),
        ("hours: 2, run_on_start: false, splay: {start: 600, end: 600}", 5, "1 12:30, 1 14:40"),
        ("cron: '0 12 * * sat', run_on_start: true", 48, "1 10:20, 2 12:00"),
        ("when: [9am, Sunday 5:00pm, tea time]", 60, "1 16:00, 2 09:00, 2 16:00, 3 09:00, 3 16:00, 3 17:00"),
        ("once: '2027-01-02T03:04:00'", 72, "2 03:04"),
        ("once: 2027-01-02, once_fmt: '%Y-%m-%d'", 72, "2 00:00"),
        ("once: '2027-01-01T10:00:00'", 72, ""),
        ("hours: 1, after: '1/1/2027 11am', until: '1/1/2027 1pm'", 30, "1 11:20, 1 12:20"),
        ("hours: 1, until: '12/31/2015 11:59pm'", 3, ""),
        ("days: 1, range: {start: 1pm, end: 2pm}", 48, "1 13:00, 2 13:00"),
        ("hours: 3, range: {start: 10pm, end: 2am}", 24, "1 22:00, 2 01:00"),
        ("hours: 3, range: {start: 8am, end: 5pm, invert: true}", 12, "1 17:00, 1 20:00"),
        ("when: 12pm, range: {start: Saturday 1am, end: Sunday 11pm}", 120, "2 12:00, 3 12:00"),
        ("hours: 1, skip_during_range: {start: 11am, end: 1pm}", 4, "1 10:20, 1 13:20"),
        ("when: 12pm, skip_during_range: {start: 11am, end: 1pm}, run_after_skip_range: true", 5, "1 13:00"),
        (&format!("when: 12pm, {explicit}"), 30, "1 13:00, 2 12:00"),
        ("hours: 1, enabled: false", 3, ""),
        ("returner: null, _seconds: 5", 3, ""),
    ] {
        let mut simulation = Simulation::of(&format!("job: {{function: a.b, {keys}}}"));
        assert_eq!(simulation.0.task("job").err(), None, "{keys}");
        assert_eq!(simulation.runs(hours), wanted, "{keys}");
    }
}

#[test]
fn the_shared_keys_apply_to_every_entry() {
    let shared = "{job: {function: a.b, hours: 1}, skip_during_range: {start: 11am, end: 12pm}, skip_function: c.d}";
    let mut simulation = Simulation::of(shared);
    assert_eq!(simulation.runs(3), "1 10:20, 1 11:20*, 1 12:20");
    simulation.update("{job: {function: a.b, hours: 1}, enabled: false}");
    assert_eq!(simulation.runs(2), "");
    let status = simulation.0.status("job", &simulation.1);
    let told = ["_last_run", "_skip_reason", "_next_fire_time"].map(|key| status.get(key).unwrap().to_string());
    assert_eq!(told, ["2027-01-01T12:20:00", "disabled", "2027-01-01T15:20:00"]);
}

#[test]
fn neither_a_new_argument_nor_setting_the_clock_moves_an_interval() {
    let mut simulation =
        Simulation::of("{job: {function: a.b, hours: 2}, dated: {function: a.b, once: '2027-01-02T00:00:00'}}");
    assert_eq!(simulation.runs(1), "1 10:20");
    simulation
        .update("{job: {function: a.b, hours: 2, args: [x]}, dated: {function: a.b, once: '2027-01-02T00:00:00'}}");
    simulation.1.wall = at("2027-01-09 00:00");
    assert_eq!(simulation.runs(2), "9 01:00");
}

#[test]
fn an_entry_that_cannot_be_honoured_in_full_is_refused_by_name() {
    for (keys, wanted) in [
        ("hours: 1, returner: mysql", "`returner` is not supported"),
        ("hours: soon", "`hours` must be"),
        ("seconds: 0", "is zero"),
        ("hours: 1, cron: '@daily'", "only one of"),
        ("when: 17:00", "unless it is in quotes"),
        ("hours: 1, until: tomorrow", "in `until`, `tomorrow` is not a time"),
        ("once: 5pm", "in the format"),
        ("hours: 1, range: {start: 5pm}", "needs a `start` and an `end`"),
        ("hours: 1, range: {start: 2/1/2027, end: 1/1/2027}", "end after it starts"),
        ("hours: 1, splay: {start: 5}", "`splay` ends"),
    ] {
        let cause = Simulation::of(&format!("job: {{function: a.b, {keys}}}")).0.task("job").err().unwrap();
        assert!(cause.contains(wanted), "{keys}: {cause}");
    }
}
