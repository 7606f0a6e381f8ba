//! Reading a file that may be anything: a FIFO would block for ever, and a device might never end.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::Path;

/// Opens a regular file, or `/dev/null`, a link to which is how people switch a file off.
pub fn open(path: &Path) -> io::Result<File> {
    if !fs::metadata(path)?.is_file() && fs::canonicalize(path)? != Path::new("/dev/null") {
        return Err(io::Error::new(ErrorKind::InvalidInput, "it is not a regular file"));
    }
    File::open(path)
}

/// The whole of a file that [`open`] takes. `limit` is in bytes, and a whole number of KiB.
pub fn read(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let file = open(path)?;
    let size = file.metadata()?.len();
    read_open(file, size, limit)
}

/// As [`read`], of a file that is open and was seen to have this size.
pub fn read_open(file: File, size: u64, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if size <= limit {
        bytes.reserve_exact(size as usize);
        // Files in /proc claim to be empty, and any file can grow.
        if file.take(limit + 1).read_to_end(&mut bytes)? as u64 <= limit {
            return Ok(bytes);
        }
    }
    let limit = if limit >= 1 << 20 { format!("{} MiB", limit >> 20) } else { format!("{} KiB", limit >> 10) };
    Err(io::Error::new(ErrorKind::FileTooLarge, format!("it is larger than the limit of {limit}")))
}
