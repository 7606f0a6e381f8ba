//! Text as YAML, by both readers, and as JSON and a command line's word. What loads is written and read again.

use zester_value::yaml::{self, DumpOptions, Event, Events, Quick, Reader, SortKeys};
use zester_value::{argument, json, text};

pub fn run(input: &[u8]) {
    let Ok(text) = text::decode(input) else { return };
    if let Ok(quick) = events(Quick::new(text)) {
        assert_eq!(Ok(quick), events(Reader::new(text)));
    }
    match yaml::load(text) {
        Err(error) => assert!(error.line > 0),
        Ok(value) => {
            for style in [DumpOptions::flow(), DumpOptions::block()] {
                let written = yaml::dump(&value, &DumpOptions { sort_keys: SortKeys::Never, ..style }).unwrap();
                // As text, because a NaN equals nothing.
                assert_eq!(format!("{:?}", yaml::load(&written).unwrap()), format!("{value:?}"), "{written}");
            }
        }
    }
    if let Ok(value) = json::load(text) {
        let written = json::dump(&value, &Default::default()).unwrap();
        assert_eq!(format!("{:?}", json::load(&written).unwrap()), format!("{value:?}"));
    }
    argument::split(vec![text.into()]);
}

/// Every event, with the line of each that begins a node.
fn events(mut reader: impl Events) -> Result<Vec<String>, yaml::Error> {
    let mut all = Vec::new();
    loop {
        all.push(match reader.next()? {
            (Event::StreamEnd, _) => return Ok(all),
            (event @ (Event::Scalar { .. } | Event::SequenceStart { .. } | Event::MappingStart { .. }), line) => {
                format!("{line}: {event:?}")
            }
            (event, _) => format!("{event:?}"),
        });
    }
}
