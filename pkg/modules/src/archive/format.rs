use zester_host::archive::Format;
use zester_kit::source::Source;
use zester_state::prelude::*;

const TAR_ENDINGS: &str = ".tar .tar.gz .tgz .tar.bz2 .tbz2 .tbz .tar.xz .txz .tar.lzma .tlz .tar.zst .tzst";

choices!(
    pub enum FormatName {
        Tar = "tar",
        Zip = "zip",
    }
);

/// The format that is declared, or else the one that the source's name tells.
pub fn format_of(source: &Source, declared: Option<FormatName>) -> Result<Format> {
    let name = source.file_name().to_lowercase();
    Ok(match declared {
        Some(FormatName::Tar) => Format::Tar,
        Some(FormatName::Zip) => Format::Zip,
        None if name.ends_with(".zip") => Format::Zip,
        None if TAR_ENDINGS.split(' ').any(|ending| name.ends_with(ending)) => Format::Tar,
        None => fail!("Could not guess archive_format from the value of the 'source' argument. Set it to tar or zip."),
    })
}
