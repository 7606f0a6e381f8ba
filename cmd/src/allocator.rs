//! Memory: pools for one short job on one working thread, and the system's for the other programs.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ptr::{self, null_mut};
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

/// Blocks are multiples of this, and aligned to it.
const GRAIN: usize = 16;
const LARGEST_POOLED: usize = 1024;
const SMALLEST_CHUNK: usize = 16 << 10;
const LARGEST_CHUNK: usize = 256 << 10;

/// Small blocks are the system's, but of a size that a pool can take over. The runtime allocates before `main` decides.
const UNDECIDED: u8 = 0;
const POOLS: u8 = 1;
const SYSTEM: u8 = 2;

/// Large blocks are always the system's. Where small ones come from is decided once, before a second thread starts.
pub struct Allocator {
    source: AtomicU8,
}

impl Allocator {
    pub const fn undecided() -> Self {
        Self { source: AtomicU8::new(UNDECIDED) }
    }

    /// Cuts small blocks from chunks, and keeps each freed one for the next request of its size. A chunk is never given
    /// back, so this does not suit a daemon.
    pub fn use_pools(&self) {
        _ = self.source.compare_exchange(UNDECIDED, POOLS, Relaxed, Relaxed);
    }

    pub fn use_system(&self) {
        _ = self.source.compare_exchange(UNDECIDED, SYSTEM, Relaxed, Relaxed);
    }

    /// The size in grains of a block that is, or may become, a pool's.
    #[inline]
    fn grains(&self, size: usize, align: usize) -> Option<usize> {
        (size <= LARGEST_POOLED && align <= GRAIN && self.source.load(Relaxed) != SYSTEM).then(|| size.div_ceil(GRAIN))
    }

    #[inline]
    fn has_pools(&self) -> bool {
        self.source.load(Relaxed) == POOLS
    }
}

/// Each thread has its own, so nothing is locked. A block joins the pool of the thread that frees it.
struct Pool {
    /// For each size in grains, the block freed last. A free block starts with the address of the next.
    freed: [Cell<*mut u8>; LARGEST_POOLED / GRAIN + 1],
    /// The start and the length of what is left of the newest chunk.
    fresh: Cell<(*mut u8, usize)>,
    chunk_size: Cell<usize>,
}

thread_local! {
    // It has no destructor, so it lasts for as long as its thread can allocate.
    static POOL: Pool = const {
        Pool {
            freed: [const { Cell::new(null_mut()) }; _],
            fresh: Cell::new((null_mut(), 0)),
            chunk_size: Cell::new(SMALLEST_CHUNK),
        }
    };
}

impl Pool {
    #[inline]
    fn take(&self, grains: usize) -> *mut u8 {
        let block = self.freed[grains].get();
        if block.is_null() {
            return self.cut(grains * GRAIN);
        }
        // SAFETY: the block is free, so it starts with the address that `give` wrote there.
        self.freed[grains].set(unsafe { block.cast::<*mut u8>().read() });
        block
    }

    /// # Safety
    /// The block has this many grains, is aligned to one, and is no longer in use.
    #[inline]
    unsafe fn give(&self, block: *mut u8, grains: usize) {
        // SAFETY: the caller's promise. A block has at least one grain, which holds an aligned address.
        unsafe { block.cast::<*mut u8>().write(self.freed[grains].replace(block)) };
    }

    #[inline]
    fn cut(&self, size: usize) -> *mut u8 {
        let fresh = Some(self.fresh.get()).filter(|(_, length)| *length >= size).or_else(|| self.new_chunk());
        let Some((start, length)) = fresh else { return null_mut() };
        self.fresh.set((start.wrapping_add(size), length - size));
        start
    }

    /// All of its pages at once, which costs far less than a fault for each.
    #[cold]
    fn new_chunk(&self) -> Option<(*mut u8, usize)> {
        let size = self.chunk_size.replace(LARGEST_CHUNK.min(self.chunk_size.get() * 2));
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_POPULATE;
        // SAFETY: a new anonymous mapping overlaps nothing.
        let start = unsafe { libc::mmap(null_mut(), size, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0) };
        (start != libc::MAP_FAILED).then_some((start.cast(), size))
    }
}

// SAFETY: a block is handed out once until it is freed, and is as large and as aligned as its layout asks. A pool's
// block never goes to the system, since pools stay on. The system's `free` and `realloc` do not use a block's old size.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise that the size is not zero. A few grains make a valid layout.
        unsafe {
            match self.grains(layout.size(), layout.align()) {
                Some(grains) if self.has_pools() => POOL.with(|pool| pool.take(grains)),
                Some(grains) => System.alloc(Layout::from_size_align_unchecked(grains * GRAIN, GRAIN)),
                None => System.alloc(layout),
            }
        }
    }

    /// The system's zeroes cost no memory until they are written.
    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise that the size is not zero. Only the new block is written.
        unsafe {
            if self.grains(layout.size(), layout.align()).is_none() {
                return System.alloc_zeroed(layout);
            }
            let block = self.alloc(layout);
            if !block.is_null() {
                block.write_bytes(0, layout.size());
            }
            block
        }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise that the block has this layout, and is no longer in use.
        unsafe {
            match self.grains(layout.size(), layout.align()) {
                Some(grains) if self.has_pools() => POOL.with(|pool| pool.give(block, grains)),
                _ => System.dealloc(block, layout),
            }
        }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller's promises that the block has this layout, and that the new size makes a valid one.
        unsafe {
            match (self.grains(layout.size(), layout.align()), self.grains(size, layout.align())) {
                (None, None) => System.realloc(block, layout, size),
                (old, new) if old == new => block,
                _ => {
                    let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
                    if !moved.is_null() {
                        ptr::copy_nonoverlapping(block, moved, size.min(layout.size()));
                        self.dealloc(block, layout);
                    }
                    moved
                }
            }
        }
    }
}

/// By default glibc gives the engine's thread a heap of its own, which grows by a system call for every few pages.
pub fn share_one_heap() {
    #[cfg(target_env = "gnu")]
    // SAFETY: `mallopt` only sets the allocator's own parameters, and is called before any other thread exists.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
        libc::mallopt(libc::M_TOP_PAD, 1 << 20);
    }
}

#[cfg(test)]
mod tests {
    use std::slice;

    use super::*;

    #[test]
    fn blocks_are_aligned_and_keep_their_bytes_while_others_come_grow_and_go() {
        churn(Allocator::use_pools);
        churn(Allocator::use_system);
    }

    fn churn(decide: fn(&Allocator)) {
        let allocator = Allocator::undecided();
        let (mut random, mut live) = (fastrand::Rng::with_seed(1), Vec::<(*mut u8, Layout, u8)>::new());
        for round in 0..20_000 {
            if round == 2_000 {
                decide(&allocator);
            }
            let (size, mark) = (random.usize(1..LARGEST_POOLED * 3 / 2), random.u8(..));
            // SAFETY: each block is used within its layout, and only until it is freed.
            unsafe {
                let (block, layout) = if live.is_empty() || random.bool() {
                    let layout = Layout::from_size_align(size, 1 << random.u32(..7)).unwrap();
                    let block = allocator.alloc_zeroed(layout);
                    assert_eq!(slice::from_raw_parts(block, size), vec![0; size]);
                    (block, layout)
                } else {
                    let (block, old, mark) = live.swap_remove(random.usize(..live.len()));
                    assert_eq!(slice::from_raw_parts(block, old.size()), vec![mark; old.size()]);
                    if random.bool() {
                        allocator.dealloc(block, old);
                        continue;
                    }
                    let (block, kept) = (allocator.realloc(block, old, size), size.min(old.size()));
                    assert_eq!(slice::from_raw_parts(block, kept), vec![mark; kept]);
                    (block, Layout::from_size_align(size, old.align()).unwrap())
                };
                assert_eq!(block.addr() % layout.align(), 0);
                block.write_bytes(mark, size);
                live.push((block, layout, mark));
            }
        }
    }

    #[test]
    fn a_freed_block_serves_the_next_request_of_its_size() {
        let allocator = Allocator::undecided();
        allocator.use_pools();
        let [first, second] = [33, 48].map(|size| Layout::from_size_align(size, 8).unwrap());
        // SAFETY: the block is freed with its own layout, and only its address is used afterwards.
        unsafe {
            let block = allocator.alloc(first);
            allocator.dealloc(block, first);
            assert_eq!(allocator.alloc(second), block);
        }
    }
}
