//! Python's random generator, the Mersenne Twister, with its way of seeding.
//!
//! A choice that is seeded with the minion's id therefore stays the same after a switch from Salt.

use openssl::sha::sha512;

const WORDS: usize = 624;

pub struct Twister {
    state: [u32; WORDS],
    next: usize,
}

impl Twister {
    /// `random.seed(text)`.
    pub fn from_text(seed: &[u8]) -> Self {
        Self::from_big_endian(&[seed, &sha512(seed)].concat())
    }

    /// `random.seed(number)`.
    pub fn from_number(seed: u128) -> Self {
        Self::from_big_endian(&seed.to_be_bytes())
    }

    fn from_big_endian(number: &[u8]) -> Self {
        let first = number.iter().position(|byte| *byte != 0).unwrap_or(number.len().saturating_sub(1));
        let word = |bytes: &[u8]| bytes.iter().fold(0, |word, byte| word << 8 | u32::from(*byte));
        let key: Vec<u32> = number[first..].rchunks(4).map(word).collect();
        let spread = |word: u32, factor: u32| (word ^ word >> 30).wrapping_mul(factor);
        let mut state = [19_650_218u32; WORDS];
        for at in 1..WORDS {
            state[at] = spread(state[at - 1], 1_812_433_253).wrapping_add(at as u32);
        }
        let keyed_rounds = WORDS.max(key.len());
        for (round, at) in (1..WORDS).cycle().take(keyed_rounds + WORDS - 1).enumerate() {
            let index = round % key.len();
            state[at] = match round < keyed_rounds {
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

    /// `random.randrange(bound)`. A bound of 0 counts as 1.
    pub fn below(&mut self, bound: u32) -> u32 {
        let bound = bound.max(1);
        loop {
            let number = self.word() >> bound.leading_zeros();
            if number < bound {
                return number;
            }
        }
    }
}
