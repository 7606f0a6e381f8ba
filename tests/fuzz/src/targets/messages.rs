//! Bytes as MessagePack, and as each message that is made of it. No key is involved: this is what lies inside a seal.

use zester_value::msgpack::{pack, unpack};
use zester_wire::operator::{self, Command, Decoder, Reply};
use zester_wire::server::Message;
use zester_wire::{Fields, Job, JobReturn};

pub fn run(input: &[u8]) {
    drop(Message::parse(input));
    let mut decoder = Decoder::default();
    let framed = [&(input.len() as u32).to_be_bytes(), input].concat();
    decoder.feed(&framed.repeat(2));
    if let Ok(Some(command)) = decoder.take::<Command>() {
        operator::encode(&command).unwrap();
    }
    drop(decoder.take::<Reply>());

    let Ok(value) = unpack(input) else { return };
    let packed = pack(&value);
    assert_eq!(pack(&unpack(&packed).unwrap()), packed);
    let Ok(fields) = Fields::of(value) else { return };
    if let Ok(job) = Job::from_fields(&fields) {
        let again = Job::from_fields(&Fields(job.to_fields())).unwrap();
        assert_eq!((&again.jid, again.calls.len()), (&job.jid, job.calls.len()));
        job.jid.time();
        if let Ok(minion) = fields.parse("id") {
            JobReturn::from_fields(job.jid, minion, &fields).to_fields(&job.calls);
        }
    }
}
