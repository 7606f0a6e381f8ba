//! `strftime`, also called `date_format`.

use jiff::civil::{Date, DateTime};
use jiff::fmt::strtime::{BrokenDownTime, Config, PosixCustom};
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, Zoned};
use zester_value::Value;

use super::Table;
use super::numbers::to_float;
use crate::eval::Run;
use crate::fault::{Fault, Result, fail};
use crate::python::{Arguments, usable};
use crate::wording::Wording;

pub const FILTERS: Table = &[("strftime", format), ("date_format", format)];

const DATE_FORMATS: [&str; 9] =
    ["%Y-%m-%d", "%Y/%m/%d", "%m/%d/%Y", "%d.%m.%Y", "%d %B %Y", "%d %b %Y", "%B %d %Y", "%b %d %Y", "%Y%m%d"];
const TIME_FORMATS: [&str; 5] = ["", " %H:%M:%S", " %H:%M", "T%H:%M:%S", "T%H:%M"];

fn format(run: &mut Run, value: Value, arguments: Arguments) -> Result<Value> {
    let format = arguments.one("format")?.text_or("%Y-%m-%d")?;
    run.spend_on_text(format.len().saturating_mul(64))?;
    let Some(moment) = moment(usable(&value)?)? else {
        fail!("cannot read the value as a date: give a timestamp, a date such as 2030-12-25, or None for now");
    };
    let config = Config::new().custom(PosixCustom::new()).lenient(true);
    let text = BrokenDownTime::from(&moment).to_string_with_config(&config, as_in_python(&format));
    text.map(Value::from).map_err(|error| Fault::new(Wording::private(error, "the date or its format is not valid")))
}

/// Python's `%f` has six digits, and Salt's dates have no zone to print.
fn as_in_python(format: &str) -> String {
    let parts = format.split("%%").map(|part| part.replace("%f", "%6f").replace("%z", "").replace("%Z", ""));
    parts.collect::<Vec<_>>().join("%%")
}

/// A timestamp and `None` are in local time. As in Salt, `now` and its kin are in UTC and an offset is ignored.
fn moment(value: &Value) -> Result<Option<Zoned>> {
    if value.is_none() {
        return Ok(Some(Zoned::now()));
    }
    if let Some(civil) = value.as_str().and_then(|text| from_words(text.trim())) {
        return Ok(civil.to_zoned(TimeZone::system()).ok());
    }
    let seconds = to_float(value)?.filter(|seconds| seconds.is_finite());
    let stamp = seconds.and_then(|seconds| Timestamp::from_microsecond((seconds * 1e6).round() as i64).ok());
    Ok(stamp.map(|stamp| stamp.to_zoned(TimeZone::system())))
}

fn from_words(text: &str) -> Option<DateTime> {
    let in_utc = |stamp: Timestamp| TimeZone::UTC.to_datetime(stamp);
    let stamp = text.strip_prefix('@').and_then(|seconds| Timestamp::from_second(seconds.parse().ok()?).ok());
    let iso = || text.trim_end_matches('Z').parse().ok().filter(|_| text.contains('-'));
    let absolute = || {
        let text = text.replace(',', "");
        let formats = DATE_FORMATS.iter().flat_map(|date| TIME_FORMATS.map(|time| format!("{date}{time}")));
        let fits = |format: &String| !format.starts_with("%Y%m") || text.len() == 8;
        formats.filter(fits).find_map(|format| DateTime::strptime(format, &text).ok())
    };
    stamp
        .map(in_utc)
        .or_else(iso)
        .or_else(absolute)
        .or_else(|| relative(&text.to_lowercase(), in_utc(Timestamp::now())))
}

/// `now`, `tomorrow`, `+2 weeks`, `3 days ago`, `next month`.
fn relative(text: &str, mut moment: DateTime) -> Option<DateTime> {
    let (text, sign) = text.strip_suffix(" ago").map_or((text, 1), |text| (text, -1));
    let mut words = text.split_whitespace().peekable();
    words.peek()?;
    while let Some(word) = words.next() {
        let day = |date: std::result::Result<Date, jiff::Error>| date.ok().map(DateTime::from);
        moment = match word {
            "now" => moment,
            "today" | "midnight" => moment.start_of_day(),
            "tomorrow" => day(moment.date().tomorrow())?,
            "yesterday" => day(moment.date().yesterday())?,
            _ => {
                let count = match word {
                    "next" => 1,
                    "last" => -1,
                    _ => word.parse::<i32>().ok()?,
                };
                moment.checked_add(span(i64::from(count) * sign, words.next()?)?).ok()?
            }
        };
    }
    Some(moment)
}

fn span(count: i64, unit: &str) -> Option<Span> {
    let span = Span::new();
    match unit.trim_end_matches('s') {
        "sec" | "second" => span.try_seconds(count),
        "min" | "minute" => span.try_minutes(count),
        "hour" => span.try_hours(count),
        "day" => span.try_days(count),
        "week" => span.try_weeks(count),
        "month" => span.try_months(count),
        "year" => span.try_years(count),
        _ => return None,
    }
    .ok()
}
