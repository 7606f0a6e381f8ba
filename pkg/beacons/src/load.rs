//! `load`: the averages, while one is out of its bounds or when it leaves them.

use zester_state::prelude::*;

use crate::definition::option;
use crate::{Beacon, Definition};

const SPANS: [&str; 3] = ["1m", "5m", "15m"];

struct Load {
    /// The lowest and highest average for each span.
    bounds: [Option<(f64, f64)>; 3],
    on_change_only: bool,
    /// Whether each average was out of its bounds at the last look. `None` keeps the first look quiet.
    was_outside: Option<[bool; 3]>,
}

pub fn beacon(definition: &Definition) -> Result<Box<dyn Beacon>> {
    let (averages, mut bounds) = (definition.require::<Dict>("averages")?, [None; 3]);
    for (span, bounds) in SPANS.into_iter().zip(&mut bounds) {
        *bounds = match option::<Vec<f64>>(&averages, span)?.as_deref() {
            None => None,
            Some(&[low, high]) => Some((low, high)),
            Some(_) => fail!("Configuration for load beacon: 1m, 5m and 15m items must be a list of two items."),
        };
    }
    if bounds == [None; 3] {
        fail!("Averages configuration for load beacon must contain 1m, 5m or 15m items.");
    }
    let was_outside = definition.take("emitatstartup")?.unwrap_or(true).then_some([false; 3]);
    Ok(Box::new(Load { bounds, on_change_only: definition.take("onchangeonly")?.unwrap_or(false), was_outside }))
}

impl Load {
    fn is_news(&mut self, averages: &[f64]) -> bool {
        let is_outside: [bool; 3] = std::array::from_fn(|span| {
            self.bounds[span].zip(averages.get(span)).is_some_and(|((low, high), load)| *load < low || *load > high)
        });
        match self.was_outside.replace(is_outside) {
            _ if !self.on_change_only => is_outside.contains(&true),
            before => before.is_some_and(|before| before.into_iter().zip(is_outside).any(|(was, is)| is && !was)),
        }
    }
}

impl Beacon for Load {
    fn look(&mut self, cx: &Scope) -> Result<Vec<Dict>> {
        let figures = cx.query("status.loadavg", Vec::new(), &Dict::new())?;
        let averages: Vec<_> =
            figures.as_dict().into_iter().flat_map(Dict::values).filter_map(|it| it.as_f64()).collect();
        Ok(self.is_news(&averages).then(|| SPANS.into_iter().zip(averages).collect()).into_iter().collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn on_change_only_tells_each_time_that_an_average_leaves_its_bounds() {
        let told = |on_change_only, was_outside| {
            let mut load = Load { bounds: [Some((1.0, 2.0)), None, None], on_change_only, was_outside };
            [3.0, 3.0, 1.5, 0.5].map(|average| load.is_news(&[average, 9.0, 9.0]))
        };
        assert_eq!(told(false, None), [true, true, false, true]);
        assert_eq!(told(true, Some([false; 3])), [true, false, false, true]);
        assert_eq!(told(true, None), [false, false, false, true]);
    }
}
