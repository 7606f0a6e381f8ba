use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;

const BLOCK: usize = 1 << 16;
static HOLE: [u8; BLOCK] = [0; BLOCK];

/// Streams `from` into `to`, which ends at `offset`, and leaves holes for blocks of zeros. Returns the length copied.
pub fn copy_sparse(from: &mut dyn Read, to: &File, offset: u64) -> io::Result<u64> {
    let (mut block, mut end, mut written) = (Vec::with_capacity(BLOCK), offset, offset);
    while from.take(BLOCK as u64).read_to_end(&mut block)? > 0 {
        if block != HOLE {
            to.write_all_at(&block, end)?;
            written = end + block.len() as u64;
        }
        end += block.len() as u64;
        block.clear();
    }
    if written < end {
        to.set_len(end)?;
    }
    Ok(end - offset)
}
