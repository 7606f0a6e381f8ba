//! Requisites that wait for each other.

use zester_plan::RequisiteKind;
use zester_value::dict;

use super::Chunk;
use crate::Error;

/// What is waited for, how, and what waits.
type Edge<T> = (T, RequisiteKind, T);

/// The cycle that Salt names: the first that a depth-first search meets. `after` gives those that wait for a node.
pub fn first<'a>(count: usize, after: impl Fn(usize) -> &'a [(usize, RequisiteKind)]) -> Vec<Edge<usize>> {
    let (mut followed, mut depth_of) = (vec![0; count], vec![None; count]);
    for start in 0..count {
        let (mut path, mut node) = (Vec::<Edge<usize>>::new(), start);
        loop {
            depth_of[node] = Some(path.len());
            if let Some(&(later, kind)) = after(node).get(followed[node]) {
                followed[node] += 1;
                path.push((node, kind, later));
                if let Some(depth) = depth_of[later] {
                    return path.split_off(depth);
                }
                node = later;
            } else {
                depth_of[node] = None;
                let Some((earlier, ..)) = path.pop() else { break };
                node = earlier;
            }
        }
    }
    Vec::new()
}

fn in_salts_words(&(earlier, kind, later): &Edge<&Chunk>) -> String {
    let described = |chunk: &Chunk| {
        let fields = dict! { "SLS" => chunk.place.sls(), "ID" => chunk.id.clone() };
        fields.extend((chunk.name != chunk.id).then(|| ("NAME".into(), chunk.name.clone().into())));
        zester_value::Value::from(fields)
    };
    let word = match kind {
        RequisiteKind::Prerequired if later.get("require").is_some() => "require",
        RequisiteKind::Prerequired => "prereq",
        _ => kind.keyword(),
    };
    format!("({}, '{word}', {})", described(later), described(earlier))
}

pub fn error(cycle: &[Edge<&Chunk>]) -> Error {
    let edges: Vec<_> = cycle.iter().map(in_salts_words).collect();
    let ids: Vec<_> = cycle.iter().rev().chain(cycle.last()).map(|(.., later)| &*later.id).collect();
    let error = Error::new(format!("Recursive requisites were found: {}", edges.join(", ")));
    cycle.iter().rev().fold(
        error.note(format!("each waits for the next: {}", ids.join(" -> "))),
        |error, (earlier, kind, later)| {
            error.note(format!(
                "{}: '{}' has {} '{}'",
                later.place.origin(),
                later.label(),
                kind.keyword(),
                earlier.label()
            ))
        },
    )
}
