//! `random_sample` and `random_shuffle`.
//!
//! With a seed, such as the minion's id, they pick what Salt picks, so a host keeps its choice after a switch.
//! That takes Python's generator, and its way of sampling.

use openssl::sha::sha512;
use zester_value::Value;

use super::Table;
use super::hashes::bytes;
use crate::Twister;
use crate::eval::Run;
use crate::fault::{Result, fail};
use crate::python::strings::hex;
use crate::python::{Arguments, Parameter};

pub const FILTERS: Table = &[("random_sample", sample), ("random_shuffle", shuffle)];

const SEEDING_STEPS: usize = 624;

fn sample(run: &mut Run, value: Value, arguments: Arguments) -> Result<Value> {
    let [size, seed] = arguments.bind(["size", "seed"])?;
    let items = run.items(&value)?;
    let Some(size) = usize::try_from(size.integer()?).ok().filter(|size| *size <= items.len()) else {
        fail!("Sample larger than population or is negative");
    };
    pick(run, items, size, &seed)
}

fn shuffle(run: &mut Run, value: Value, arguments: Arguments) -> Result<Value> {
    let items = run.items(&value)?;
    let size = items.len();
    pick(run, items, size, &arguments.one("seed")?)
}

fn pick(run: &mut Run, mut items: Vec<Value>, size: usize, seed: &Parameter) -> Result<Value> {
    run.spend(SEEDING_STEPS)?;
    let mut twister = match seed.given().map(bytes).transpose()? {
        Some(seed) => Twister::from_text(hex(&sha512(seed)).as_bytes()),
        None => Twister::from_number(fastrand::u128(..)),
    };
    let mut below = |bound: usize| twister.below(bound as u32) as usize;
    let table = if size > 5 { 4usize.pow((size * 3 - 1).ilog(4) + 1) } else { 0 };
    if items.len() <= 21 + table {
        return Ok((0..size).map(|_| items.swap_remove(below(items.len()))).collect());
    }
    let mut taken = foldhash::HashSet::default();
    let indexes = std::iter::repeat_with(|| below(items.len())).filter(|index| taken.insert(*index));
    Ok(indexes.take(size).map(|index| &items[index]).collect())
}
