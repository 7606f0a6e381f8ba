//! Letting go of memory that the daemon needed only once.

#![allow(unsafe_code)]

use std::ops::Range;

/// Unmaps the pages of code and constants read so far. Most served to parse settings, load keys and sign in; those that
/// are needed again come back from the page cache.
pub fn release_start_up_pages() {
    let maps = std::fs::read_to_string("/proc/self/smaps").unwrap_or_default();
    for range in unmodified_mappings(&maps) {
        // SAFETY: the range is a read-only mapping of the program or a library, with no page that differs from the file,
        // so reading it again gives the same bytes.
        unsafe { libc::madvise(range.start as *mut libc::c_void, range.len(), libc::MADV_DONTNEED) };
    }
}

/// Gives back what a large job or pillar made the heap grow by.
pub fn trim_heap() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it has no preconditions, and touches only free memory.
    unsafe {
        libc::malloc_trim(0);
    }
}

/// Relocated data is read-only too, but its pages are private: they count as `Anonymous`, or as `Swap`.
fn unmodified_mappings(smaps: &str) -> Vec<Range<usize>> {
    let (mut found, mut candidate) = (Vec::new(), None);
    for line in smaps.lines() {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["Anonymous:" | "Swap:", size, _] if size != "0" => candidate = None,
            ["VmFlags:", ..] => found.extend(candidate.take()),
            [range, "r-xp" | "r--p", _, _, _, path, ..] if path.starts_with('/') => {
                let address = |text| usize::from_str_radix(text, 16).ok();
                candidate = range.split_once('-').and_then(|(start, end)| Some(address(start)?..address(end)?));
            }
            _ => {}
        }
    }
    found
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_mappings_that_equal_their_file_are_released() {
        let mapping = |range, access, path, anonymous, swap| {
            format!("{range} {access} 0 08:01 7 {path}\nAnonymous: {anonymous} kB\nSwap: {swap} kB\nVmFlags: rd\n")
        };
        let smaps = [
            mapping("10-20", "r-xp", "/bin/x", 0, 0),
            mapping("20-30", "r--p", "/bin/x", 4, 0),
            mapping("30-40", "r--p", "/bin/x", 0, 4),
            mapping("40-50", "rw-p", "/bin/x", 0, 0),
            mapping("50-60", "r-xp", "[vdso]", 0, 0),
            mapping("60-70", "r--p", "/lib/y", 0, 0),
        ];
        assert_eq!(super::unmodified_mappings(&smaps.concat()), [0x10..0x20, 0x60..0x70]);
    }
}
