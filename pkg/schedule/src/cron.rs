//! The five fields of a crontab line.

use std::ops::RangeInclusive;
use std::str::FromStr;

use jiff::Zoned;
use jiff::civil::Date;

const MONTHS: &str = "jan feb mar apr may jun jul aug sep oct nov dec";
const WEEKDAYS: &str = "sun mon tue wed thu fri sat";
/// The longest gap between two 29ths of February.
pub(crate) const SEARCH_DAYS: usize = 8 * 366;

/// A bit for each value that a field allows.
#[derive(Debug, Clone, Copy, PartialEq)]
struct Field(u64);

impl Field {
    fn parse(text: &str, range: RangeInclusive<usize>, names: &str) -> Option<Self> {
        let number = |word: &str| {
            let named = names.split_whitespace().position(|name| name.eq_ignore_ascii_case(word));
            named.map(|index| index + range.start()).or(word.parse().ok()).filter(|number| range.contains(number))
        };
        let mut bits = 0;
        for part in text.split(',') {
            let (span, step) = part.split_once('/').map_or((part, None), |(span, step)| (span, Some(step)));
            let span = match span.split_once('-') {
                Some((low, high)) => number(low)?..=number(high)?,
                None if span == "*" => range.clone(),
                None if step.is_some() => number(span)?..=*range.end(),
                None => number(span)?..=number(span)?,
            };
            let step = step.unwrap_or("1").parse().ok().filter(|step| *step > 0 && !span.is_empty())?;
            bits |= span.step_by(step).fold(0, |bits, value| bits | 1 << value);
        }
        Some(Self(bits))
    }

    fn has(self, value: i8) -> bool {
        self.0 >> value & 1 == 1
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Cron {
    minutes: Field,
    hours: Field,
    days: Field,
    months: Field,
    weekdays: Field,
    /// With both a day of the month and a weekday given, either will do.
    either_day: bool,
}

impl FromStr for Cron {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let spelt_out = match text {
            "@hourly" => "0 * * * *",
            "@daily" | "@midnight" => "0 0 * * *",
            "@weekly" => "0 0 * * 0",
            "@monthly" => "0 0 1 * *",
            "@yearly" | "@annually" => "0 0 1 1 *",
            text => text,
        };
        let parse = || {
            let [minutes, hours, days, months, weekdays] = spelt_out.split_whitespace().collect::<Vec<_>>()[..] else {
                return None;
            };
            let Field(weekday_bits) = Field::parse(weekdays, 0..=7, WEEKDAYS)?;
            Some(Self {
                minutes: Field::parse(minutes, 0..=59, "")?,
                hours: Field::parse(hours, 0..=23, "")?,
                days: Field::parse(days, 1..=31, "")?,
                months: Field::parse(months, 1..=12, MONTHS)?,
                // Both 0 and 7 are Sunday.
                weekdays: Field(weekday_bits | weekday_bits >> 7),
                either_day: !days.starts_with('*') && !weekdays.starts_with('*'),
            })
        };
        parse().ok_or_else(|| format!("`{text}` is not five cron fields: minute, hour, day, month and weekday"))
    }
}

impl Cron {
    fn runs_on(&self, date: Date) -> bool {
        let (day, weekday) = (self.days.has(date.day()), self.weekdays.has(date.weekday().to_sunday_zero_offset()));
        self.months.has(date.month()) && if self.either_day { day || weekday } else { day && weekday }
    }

    /// `None` if the day never comes. A time that a clock change skips runs just after it, and a repeated one runs once.
    pub fn next_after(&self, now: &Zoned) -> Option<Zoned> {
        let dates = std::iter::successors(Some(now.date()), |date| date.tomorrow().ok()).take(SEARCH_DAYS);
        dates.filter(|date| self.runs_on(*date)).find_map(|date| {
            let hours = (0..24).filter(|hour| self.hours.has(*hour));
            let times = hours
                .flat_map(|hour| (0..60).filter(|minute| self.minutes.has(*minute)).map(move |minute| (hour, minute)));
            times
                .filter_map(|(hour, minute)| date.at(hour, minute, 0, 0).to_zoned(now.time_zone().clone()).ok())
                .find(|time| time > now)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_next_time_follows_crontab_rules() {
        let friday = jiff::civil::date(2027, 1, 1).at(10, 20, 0, 0).to_zoned(jiff::tz::TimeZone::UTC).unwrap();
        for (line, wanted) in [
            ("* * * * *", Some("2027-01-01 10:21")),
            ("*/15 9-17 * * mon-fri", Some("2027-01-01 10:30")),
            ("5,10 3 * * 7", Some("2027-01-03 03:05")),
            ("0 0 20 * tue", Some("2027-01-05 00:00")),
            ("0 0 29 feb *", Some("2028-02-29 00:00")),
            ("@monthly", Some("2027-02-01 00:00")),
            ("0 0 31 2 *", None),
        ] {
            let next = line.parse::<Cron>().unwrap().next_after(&friday);
            assert_eq!(next.map(|time| time.strftime("%F %R").to_string()).as_deref(), wanted, "{line}");
        }
    }

    #[test]
    fn a_bad_line_is_refused() {
        for line in ["", "* * * *", "60 * * * *", "*/0 * * * *", "5-1 * * * *", "* * 0 * *", "* * * * someday"] {
            assert!(line.parse::<Cron>().is_err(), "{line}");
        }
    }
}
