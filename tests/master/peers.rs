//! Our ZeroMQ framing against an implementation that shares no code with it.

use zeromq::{ReqSocket, Socket, SocketRecv, SocketSend, SubSocket};
use zester_testhost::wait_until;
use zester_wire::client::JobReader;

use crate::harness::{Master, RUNTIME};

#[test]
fn another_zeromq_signs_in_and_gets_jobs_with_and_without_topics() {
    let master = Master::start("");
    let identity = master.minion("web1").identity;
    let url = |port| format!("tcp://127.0.0.1:{}", master.address(port).1);
    let sign_in = identity.sign_in().unwrap();
    let reply = RUNTIME.block_on(async {
        let mut socket = ReqSocket::new();
        socket.connect(&url("ret_port")).await.unwrap();
        socket.send(sign_in.message.clone().into()).await.unwrap();
        socket.recv().await.unwrap()
    });
    let session = identity.finish_sign_in(&sign_in, reply.get(0).unwrap()).unwrap();

    let is_present = || master.operator().presence().unwrap().absent.is_empty();
    for (topic, frames) in [("", 1), ("broadcast", 2)] {
        wait_until("nobody subscribes", || !is_present());
        let mut socket = RUNTIME.block_on(async {
            let mut socket = SubSocket::new();
            socket.connect(&url("publish_port")).await.unwrap();
            socket.subscribe(topic).await.unwrap();
            socket
        });
        wait_until("it has subscribed", is_present);
        let jid = master.publish("*", "test.ping", vec![]).jid;
        let message = RUNTIME.block_on(socket.recv()).unwrap();
        assert_eq!(message.len(), frames);
        let job = JobReader::default().open(&identity, &session, message.get(frames - 1).unwrap());
        assert_eq!(job.unwrap().unwrap().jid, jid);
        RUNTIME.block_on(socket.close());
    }
}
