//! `random_sample` and `random_shuffle`.
//!
//! With a seed, such as the minion's id, they pick what Salt picks, so a host keeps its choice after a switch.
//! That takes Python's generator, the Mersenne Twister, and its way of seeding and sampling.

use openssl::sha::sha512;
use zester_value::Value;

use super::Table;
use super::hashes::bytes;
use crate::eval::Run;
use crate::fault::{Result, fail};
use crate::python::strings::hex;
use crate::python::{Arguments, Parameter};

pub const FILTERS: Table = &[("random_sample", sample), ("random_shuffle", shuffle)];

const WORDS: usize = 624;

struct Twister {
    state: [u32; WORDS],
    next: usize,
}

impl Twister {
    fn seeded(seed: &[u8]) -> Self {
        let text = hex(&sha512(seed));
        let number = [text.as_bytes(), &sha512(text.as_bytes())].concat();
        let key: Vec<_> = number.as_chunks().0.iter().rev().map(|word| u32::from_be_bytes(*word)).collect();
        let spread = |word: u32, factor: u32| (word ^ word >> 30).wrapping_mul(factor);
        let mut state = [19_650_218u32; WORDS];
        for at in 1..WORDS {
            state[at] = spread(state[at - 1], 1_812_433_253).wrapping_add(at as u32);
        }
        for (round, at) in (1..WORDS).cycle().take(2 * WORDS - 1).enumerate() {
            let index = round % key.len();
            state[at] = match round < WORDS {
                true => {
                    (state[at] ^ spread(state[at - 1], 1_664_525)).wrapping_add(key[index]).wrapping_add(index as u32)
                }
                false => (state[at] ^ spread(state[at - 1], 1_566_083_941)).wrapping_sub(at as u32),
            };
            if at == WORDS - 1 {
                state[0] = state[at];
            }
        }
        state[0] = 0x8000_0000;
        Self { state, next: 0 }
    }

    fn word(&mut self) -> u32 {
        let at = self.next;
        self.next = (at + 1) % WORDS;
        let joined = self.state[at] & 0x8000_0000 | self.state[self.next] & 0x7fff_ffff;
        self.state[at] = self.state[(at + 397) % WORDS] ^ joined >> 1 ^ ((joined & 1) * 0x9908_b0df);
        let mut word = self.state[at];
        word ^= word >> 11;
        word ^= word << 7 & 0x9d2c_5680;
        word ^= word << 15 & 0xefc6_0000;
        word ^ word >> 18
    }

    /// `bound` is from 1 to the limit on items.
    fn below(&mut self, bound: usize) -> usize {
        loop {
            let number = (self.word() >> (bound as u32).leading_zeros()) as usize;
            if number < bound {
                return number;
            }
        }
    }
}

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
    run.spend(WORDS)?;
    let mut twister =
        Twister::seeded(seed.given().map(bytes).transpose()?.unwrap_or(&fastrand::u128(..).to_be_bytes()));
    let table = if size > 5 { 4usize.pow((size * 3 - 1).ilog(4) + 1) } else { 0 };
    if items.len() <= 21 + table {
        return Ok((0..size).map(|_| items.swap_remove(twister.below(items.len()))).collect());
    }
    let mut taken = foldhash::HashSet::default();
    let indexes = std::iter::repeat_with(|| twister.below(items.len())).filter(|index| taken.insert(*index));
    Ok(indexes.take(size).map(|index| &items[index]).collect())
}
