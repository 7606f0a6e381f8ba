use zester_host::files::Content;
use zester_state::prelude::*;

use super::file::Listing;
use zester_kit::edit::Edit;

/// Stops trusting a host's SSH keys.
#[derive(Params)]
pub struct Absent {
    #[param(flatten)]
    listing: Listing,
}

impl State for Absent {
    type Change = (Edit, Dict);

    fn check(&self, cx: &Context) -> Result<Check<Self::Change>> {
        let (listing, file) = (&self.listing, self.listing.read(cx)?);
        let old = listing.described(&file.text.lines().filter_map(|line| listing.key_in(line)).collect::<Vec<_>>());
        cx.differs("keys", old.clone(), None);
        let text: String = file.text.split_inclusive('\n').filter(|line| listing.key_in(line).is_none()).collect();
        let Some(edit) = file.edit(&text)? else { return Ok(Check::holds("Host is already absent")) };
        let changes = dict! { "old" => old, "new" => () };
        let comment = format!("Key for {} is set to be removed from {}", listing.name, listing.shown_file().display());
        Ok(Check::differs((edit, changes.clone()), comment, changes))
    }

    fn apply(&self, (edit, changes): Self::Change, _: &Context, host: Writer) -> Result<Report> {
        self.listing.back_up(host, &edit.path, Content::File(&edit.path))?;
        self.listing.write(host, &edit)?;
        Ok(Report::new(
            format!("{} was removed from {}", self.listing.name, self.listing.shown_file().display()),
            changes,
        ))
    }
}
