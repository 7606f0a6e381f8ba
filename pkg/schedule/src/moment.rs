//! A time as people write it: `5pm`, `Monday 17:00`, `12/31/2027 11:59pm`, `2027-12-31T23:59:00Z`.
//!
//! One that leaves out the year comes round again.

use std::str::FromStr;

use jiff::civil::{Date, Time};
use jiff::tz::{Offset, TimeZone};
use jiff::{Timestamp, Zoned};

use crate::cron::SEARCH_DAYS;

const MONTHS: &str = "january february march april may june july august september october november december";
const WEEKDAYS: &str = "sunday monday tuesday wednesday thursday friday saturday";
const LEAP_YEAR: i16 = 2000;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Moment {
    year: Option<i16>,
    month: Option<i8>,
    day: Option<i8>,
    /// From Sunday. A day of the month overrules it.
    weekday: Option<i8>,
    time: Option<Time>,
    offset: Option<Offset>,
}

fn named(names: &str, word: &str) -> Option<i8> {
    let word = word.trim_end_matches('.');
    (0..).zip(names.split(' ')).find(|(_, name)| word.len() >= 3 && name.starts_with(word)).map(|(index, _)| index)
}

fn number<T: FromStr>(digits: &str) -> Option<T> {
    digits.bytes().all(|digit| digit.is_ascii_digit()).then(|| digits.parse().ok())?
}

/// `None` if it was said before.
fn set<T>(part: &mut Option<T>, value: T) -> Option<()> {
    part.replace(value).is_none().then_some(())
}

fn offset(text: &str) -> Option<Offset> {
    let (sign, digits) = (if text.starts_with('-') { -1 } else { 1 }, text.get(1..)?.replace(':', ""));
    let (hours, minutes) = digits.split_at_checked(digits.len().min(2))?;
    let minutes = if minutes.is_empty() { 0 } else { number::<u8>(minutes).filter(|minutes| *minutes < 60)? };
    Offset::from_seconds(sign * (i32::from(number::<u8>(hours)?) * 3600 + i32::from(minutes) * 60)).ok()
}

fn clock(text: &str) -> Option<Time> {
    let half = [("am", 0), ("pm", 12)].into_iter().find_map(|(end, hours)| Some((text.strip_suffix(end)?, hours)));
    let whole_seconds = half.map_or(text, |(digits, _)| digits).split('.').next()?;
    let parts: Vec<i8> =
        whole_seconds.split(':').map(number).collect::<Option<_>>().filter(|all: &Vec<_>| all.len() <= 3)?;
    let [hour, minute, second] = [0, 1, 2].map(|index| parts.get(index).copied().unwrap_or(0));
    let hour = match half {
        Some((_, hours)) if hour <= 12 => hour % 12 + hours,
        Some(_) => return None,
        None => hour,
    };
    Time::new(hour, minute, second, 0).ok()
}

impl FromStr for Moment {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let spaced = text.to_lowercase().replace(',', " ").replace(" am", "am").replace(" pm", "pm");
        let mut moment = Self::default();
        let is_read = spaced.split_whitespace().try_for_each(|word| moment.add(word)).is_some();
        match is_read && moment.is_possible() {
            true => Ok(moment),
            false => Err(format!("`{text}` is not a time such as `5:00pm`, `Monday 17:00` or `2027-12-31 23:59`")),
        }
    }
}

impl Moment {
    fn add(&mut self, word: &str) -> Option<()> {
        if let Some(month) = named(MONTHS, word) {
            return set(&mut self.month, month + 1);
        } else if let Some(weekday) = named(WEEKDAYS, word) {
            return set(&mut self.weekday, weekday);
        }
        match word {
            "at" | "on" | "of" => Some(()),
            "utc" | "gmt" | "z" => set(&mut self.offset, Offset::UTC),
            _ if word.starts_with(['+', '-']) => set(&mut self.offset, offset(word)?),
            _ if word.contains(':') || word.ends_with('m') => self.add_time(word),
            _ if word.contains(['-', '/']) => self.add_date(word),
            _ if word.len() == 4 && number::<i16>(word).is_some() => set(&mut self.year, number(word)?),
            _ => {
                let digits = ["st", "nd", "rd", "th"].into_iter().find_map(|end| word.strip_suffix(end));
                set(&mut self.day, number(digits.unwrap_or(word))?)
            }
        }
    }

    fn add_time(&mut self, word: &str) -> Option<()> {
        let (date, time) = word.split_once('t').map_or((None, word), |(date, time)| (Some(date), time));
        date.map_or(Some(()), |date| self.add_date(date))?;
        let (time, zone) = time.split_at(time.find(['z', '+', '-']).unwrap_or(time.len()));
        set(&mut self.time, clock(time)?)?;
        match zone {
            "" => Some(()),
            "z" => set(&mut self.offset, Offset::UTC),
            zone => set(&mut self.offset, offset(zone)?),
        }
    }

    /// The month comes before the day unless it cannot, as for Salt.
    fn add_date(&mut self, word: &str) -> Option<()> {
        let (year, first, second): (Option<i16>, i8, i8) = match word.split(['-', '/']).collect::<Vec<_>>()[..] {
            [year, month, day] if year.len() == 4 => {
                (Some(number(year)?), number(month).filter(|month| *month <= 12)?, number(day)?)
            }
            [first, second, year] => (Some(number(year)?), number(first)?, number(second)?),
            [first, second] => (None, number(first)?, number(second)?),
            _ => return None,
        };
        let (month, day) = if first > 12 { (second, first) } else { (first, second) };
        year.map_or(Some(()), |year| set(&mut self.year, if year < 100 { year + 2000 } else { year }))?;
        set(&mut self.month, month).and(set(&mut self.day, day))
    }

    fn is_possible(&self) -> bool {
        match (self.year, self.month, self.day) {
            (year, Some(month), Some(day)) => Date::new(year.unwrap_or(LEAP_YEAR), month, day).is_ok(),
            (None, None, Some(day)) => (1..=31).contains(&day),
            (None, None, None) => self.time.is_some() || self.weekday.is_some(),
            _ => false,
        }
    }

    pub fn recurs(&self) -> bool {
        self.year.is_none()
    }

    fn at(&self, date: Date, now: &Zoned) -> Option<Timestamp> {
        let zone = self.offset.map_or_else(|| now.time_zone().clone(), TimeZone::fixed);
        zone.to_timestamp(date.to_datetime(self.time.unwrap_or_default())).ok()
    }

    /// Its times on `first` and on each day that `step` leads to.
    fn times<'a>(
        &'a self,
        now: &'a Zoned,
        first: Option<Date>,
        step: fn(&Date) -> Option<Date>,
    ) -> impl Iterator<Item = Timestamp> + 'a {
        let fits = |date: &Date| match self.day {
            Some(day) => date.day() == day && self.month.is_none_or(|month| date.month() == month),
            None => self.weekday.is_none_or(|weekday| date.weekday().to_sunday_zero_offset() == weekday),
        };
        let fixed = self.year.and_then(|year| Date::new(year, self.month?, self.day?).ok());
        let days = std::iter::successors(first.filter(|_| self.recurs()), step).take(SEARCH_DAYS).filter(fits);
        days.chain(fixed).filter_map(|date| self.at(date, now))
    }

    pub fn next_after(&self, now: &Zoned) -> Option<Timestamp> {
        self.times(now, now.date().yesterday().ok(), |date| date.tomorrow().ok()).find(|time| *time > now.timestamp())
    }

    pub fn latest(&self, now: &Zoned) -> Option<Timestamp> {
        self.times(now, now.date().tomorrow().ok(), |date| date.yesterday().ok()).find(|time| *time <= now.timestamp())
    }

    /// What it means if it is read today: the parts that it lacks are today's, and a weekday is the coming one.
    pub fn read_at(&self, now: &Zoned) -> Option<Timestamp> {
        let first = match (self.month, self.day) {
            (Some(_), _) => now.date().first_of_year(),
            (None, Some(_)) => now.date().first_of_month(),
            (None, None) => now.date(),
        };
        self.times(now, Some(first), |date| date.tomorrow().ok()).next()
    }
}

/// From one moment to another, both included.
#[derive(Debug, Clone, PartialEq)]
pub struct Window {
    pub start: Moment,
    pub end: Moment,
}

impl Window {
    /// When it closes, if it is open now.
    pub fn open_until(&self, now: &Zoned) -> Option<Timestamp> {
        let start = self.start.latest(now)?;
        let end = match self.start.recurs() {
            true => self.end.next_after(&start.to_zoned(now.time_zone().clone()))?,
            false => self.end.read_at(now)?,
        };
        Some(end).filter(|end| now.timestamp().as_second() <= end.as_second())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tests::at;

    #[test]
    fn a_time_is_read_as_dateutil_reads_it_and_comes_round_without_a_year() {
        let friday = at("2027-01-01 10:20");
        for (text, read, next) in [
            ("5:00pm", "2027-01-01 17:00", "2027-01-01 17:00"),
            ("12 AM", "2027-01-01 00:00", "2027-01-02 00:00"),
            ("Friday 9am", "2027-01-01 09:00", "2027-01-08 09:00"),
            ("tues at 15:30", "2027-01-05 15:30", "2027-01-05 15:30"),
            ("11/3/2027 4:00pm", "2027-11-03 16:00", "2027-11-03 16:00"),
            ("31/12/27", "2027-12-31 00:00", "2027-12-31 00:00"),
            ("January 1st, 8:00", "2027-01-01 08:00", "2028-01-01 08:00"),
            ("2027-03-04T05:06:00.5+01:00", "2027-03-04 04:06", "2027-03-04 04:06"),
            ("2 Feb 2020 1:00 UTC", "2020-02-02 01:00", ""),
        ] {
            let moment: Moment = text.parse().unwrap();
            let shown =
                |time: Option<Timestamp>| time.map(|time| time.strftime("%F %R").to_string()).unwrap_or_default();
            assert_eq!([moment.read_at(&friday), moment.next_after(&friday)].map(shown), [read, next], "{text}");
        }
    }

    #[test]
    fn what_is_no_time_is_refused() {
        for text in
            ["", "soon", "25:00", "13pm", "2/30/2027", "1020", "March", "5pm 6pm", "5pm CET", "1:00+é", "2027-13-01"]
        {
            assert!(text.parse::<Moment>().is_err(), "{text}");
        }
    }
}
