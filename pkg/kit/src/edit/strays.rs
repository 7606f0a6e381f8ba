//! The bytes of a file that are not text in its encoding. While the file is edited, characters stand in for them.

use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;

/// The two private-use planes, in blocks with a character for each byte above 0x7F.
const FIRST: u32 = 0xF_0000;
const BLOCKS: u32 = 1024;
const BLOCK: u32 = 128;

/// Text that is added to the file cannot be known beforehand, so no block is the same one from run to run.
static PREFERRED: LazyLock<u32> = LazyLock::new(|| (RandomState::new().hash_one(()) % u64::from(BLOCKS)) as u32);

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Strays {
    block: u32,
    /// A bit for each byte that the file has. Only those have a stand-in.
    present: u128,
}

fn position(letter: char) -> Option<(u32, u32)> {
    u32::from(letter).checked_sub(FIRST).map(|offset| (offset / BLOCK, offset % BLOCK))
}

impl Strays {
    /// With stand-ins that are none of the file's own `letters`.
    pub(super) fn avoiding(letters: impl Iterator<Item = char>) -> Option<Self> {
        let mut is_used = [false; BLOCKS as usize];
        letters.filter_map(position).for_each(|(block, _)| is_used[block as usize] = true);
        let block = (0..BLOCKS).map(|step| (*PREFERRED + step) % BLOCKS).find(|block| !is_used[*block as usize])?;
        Some(Self { block, present: 0 })
    }

    pub(super) fn is_empty(self) -> bool {
        self.present == 0
    }

    pub(super) fn stand_in(&mut self, byte: u8) -> char {
        let index = u32::from(byte) % BLOCK;
        self.present |= 1 << index;
        char::from_u32(FIRST + self.block * BLOCK + index).unwrap_or(char::REPLACEMENT_CHARACTER)
    }

    pub(super) fn byte_for(self, letter: char) -> Option<u8> {
        let (_, index) =
            position(letter).filter(|(block, index)| *block == self.block && self.present >> index & 1 == 1)?;
        Some(0x80 | index as u8)
    }
}
