//! From `1,10%,100%` to the hosts of each wave.

use zester_wire::MinionId;

/// The hosts that each wave adds. A wave that would add none is left out.
pub fn split(waves: &str, hosts: &[MinionId]) -> Result<Vec<Vec<MinionId>>, String> {
    let (mut split, mut done, mut latest) = (Vec::new(), 0, [0.0; 2]);
    for wave in waves.split(',').map(str::trim) {
        let share = wave.strip_suffix('%');
        let number = match share {
            Some(share) => share.parse().ok().filter(|share| *share <= 100.0),
            None => wave.parse::<u32>().ok().map(f64::from),
        };
        let Some(number) = number.filter(|number| *number > 0.0) else {
            return Err(format!("the wave '{wave}' is neither a count above 0 nor a share up to 100%"));
        };
        if number <= std::mem::replace(&mut latest[usize::from(share.is_some())], number) {
            return Err(format!(
                "the wave '{wave}' is no larger than an earlier one, and each counts all hosts so far"
            ));
        }
        let end = if share.is_some() { (hosts.len() as f64 * number / 100.0).ceil() } else { number } as usize;
        let added = hosts.get(done..end.min(hosts.len())).unwrap_or_default();
        done += added.len();
        split.extend((!added.is_empty()).then(|| added.to_vec()));
    }
    if done < hosts.len() {
        return Err(format!("the waves reach only {done} of the target's {} hosts: end them with 100%", hosts.len()));
    }
    Ok(split)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waves_are_cumulative_and_have_to_reach_every_host() {
        let sizes = |waves, count: usize| {
            let hosts: Vec<MinionId> = (0..count).map(|number| format!("web{number}").parse().unwrap()).collect();
            split(waves, &hosts).map(|waves| waves.iter().map(Vec::len).collect::<Vec<_>>()).ok()
        };
        assert_eq!(sizes("1,10%,100%", 200), Some(vec![1, 19, 180]));
        assert_eq!(sizes("1, 10%, 100%", 3), Some(vec![1, 2]));
        assert_eq!(sizes("5,10%,50", 20), Some(vec![5, 15]));
        for bad in
            ["", "0,100%", "1,,100%", "-1,100%", "1.5,100%", "101%", "nan%", "2,1,100%", "50%,50%,100%", "1,50%", "all"]
        {
            assert_eq!(sizes(bad, 10), None, "{bad}");
        }
    }
}
