use jiff::civil::{Date, Time};
use jiff::tz::{Offset, TimeZone};
use jiff::{Timestamp, Zoned};
use zester_host::process::{Command, which};
use zester_state::prelude::*;

/// The forms with a short year come first, since `%Y` would take one for the first century.
const DATES: [&str; 6] = ["%m-%d-%y", "%m/%d/%y", "%m-%d-%Y", "%m/%d/%Y", "%Y-%m-%d", "%Y/%m/%d"];
const TIMES: [&str; 4] = ["%I:%M:%S %p", "%I:%M %p", "%H:%M:%S", "%H:%M"];

struct Fixed(Offset);

impl FromArg for Fixed {
    fn expected() -> String {
        "an offset in quotes, such as '+0500'".to_owned()
    }

    fn from_arg(value: &Value) -> Option<Self> {
        let text = value.as_str()?;
        let digits = text.strip_prefix(['+', '-']).unwrap_or(text);
        let number = i32::from(digits.parse::<u16>().ok().filter(|number| digits.len() == 4 && number % 100 < 60)?);
        let seconds = (number / 100 * 60 + number % 100) * if text.starts_with('-') { -60 } else { 60 };
        Offset::from_seconds(seconds).ok().map(Self)
    }
}

#[derive(Params)]
struct Zone {
    /// The offset from UTC. The default is the host's time zone.
    utc_offset: Option<Fixed>,
}

impl Zone {
    fn now(&self) -> Zoned {
        Timestamp::now().to_zoned(self.utc_offset.as_ref().map_or_else(TimeZone::system, |it| it.0.to_time_zone()))
    }
}

/// The time of day, such as `05:30:00 PM`.
#[function("system.get_system_time")]
fn get_system_time(_: &Context, #[param(flatten)] zone: Zone) -> Result<String> {
    Ok(zone.now().strftime("%I:%M:%S %p").to_string())
}

/// The date, such as `Tue 05/12/2026`.
#[function("system.get_system_date")]
fn get_system_date(_: &Context, #[param(flatten)] zone: Zone) -> Result<String> {
    Ok(zone.now().strftime("%a %m/%d/%Y").to_string())
}

/// The date and time, such as `2026-05-12 17:30:00`.
#[function("system.get_system_date_time")]
fn get_system_date_time(_: &Context, #[param(flatten)] zone: Zone) -> Result<String> {
    Ok(zone.now().strftime("%Y-%m-%d %H:%M:%S").to_string())
}

/// Whether the host has a hardware clock that can be set.
#[function("system.has_settable_hwclock")]
fn has_settable_hwclock(cx: &Context) -> Result<bool> {
    let trial = Command::new("hwclock").args(["--test", "--systohc"]).only_reading();
    Ok(which("hwclock").is_some() && cx.host.ask(&trial)?.succeeded())
}

fn set(cx: &Scope, time: &Zoned) -> Result<bool> {
    let host = cx.writer()?;
    host.not_revertible("the setting of the clock")?;
    host.run(&Command::new("date").arg(format!("--set=@{}", time.timestamp().as_second())))?.checked()?;
    if has_settable_hwclock(cx)? {
        host.run(&Command::new("hwclock").arg("--systohc"))?.checked()?;
    }
    Ok(true)
}

/// Sets the time of day, such as `17:30` or `5:30:00 PM`, and then the hardware clock.
#[function("system.set_system_time")]
fn set_system_time(cx: &Scope, newtime: String, #[param(flatten)] zone: Zone) -> Result<bool> {
    let Some(time) = TIMES.iter().find_map(|form| Time::strptime(form, &newtime).ok()) else {
        fail!("Invalid time format. Give one such as '17:30', in quotes")
    };
    set(cx, &zone.now().with().time(time).build()?)
}

/// Sets the date, such as `2026-05-12` or `05/12/26`, and then the hardware clock.
#[function("system.set_system_date")]
fn set_system_date(cx: &Scope, newdate: String, #[param(flatten)] zone: Zone) -> Result<bool> {
    let Some(date) = DATES.iter().find_map(|form| Date::strptime(form, &newdate).ok().filter(|it| it.year() >= 1970))
    else {
        fail!("Invalid date format")
    };
    set(cx, &zone.now().with().date(date).build()?)
}

#[derive(Params)]
struct Parts {
    /// The year.
    years: Option<u16>,
    /// The month, from 1.
    months: Option<u16>,
    /// The day of the month.
    days: Option<u16>,
    /// The hour, from 0 to 23.
    hours: Option<u16>,
    /// The minute.
    minutes: Option<u16>,
    /// The second.
    seconds: Option<u16>,
}

/// Sets those parts of the date and time that are given, and then the hardware clock.
#[function("system.set_system_date_time")]
fn set_system_date_time(cx: &Scope, #[param(flatten)] parts: Parts, #[param(flatten)] zone: Zone) -> Result<bool> {
    let now = zone.now();
    let part = |given: Option<u16>, now: i8| given.map_or(Ok(now), i8::try_from);
    let year = parts.years.map_or(Ok(now.year()), i16::try_from)?;
    let date = Date::new(year, part(parts.months, now.month())?, part(parts.days, now.day())?)?;
    let (hour, minute) = (part(parts.hours, now.hour())?, part(parts.minutes, now.minute())?);
    set(cx, &now.with().date(date).time(Time::new(hour, minute, part(parts.seconds, now.second())?, 0)?).build()?)
}
