use super::*;
use reserve_tests::{Sandbox, http};
use std::sync::{Arc, Mutex};

/// The status that was given, and the message.
type Answered = (Option<u16>, Value);

/// A stand-in for a chat server. It answers with the status that it is given, and hangs for none.
#[derive(Clone, Default)]
pub(in crate::plugin) struct Receiver {
    status: Arc<Mutex<Option<u16>>>,
    seen: Arc<Mutex<Vec<Answered>>>,
}

impl Receiver {
    /// The server, and the options that make a webhook post to it.
    pub fn start(&self, files: &Sandbox) -> (http::Server, WebhookOptions) {
        let receiver = self.clone();
        let server = http::Server::start(move |mut socket| {
            let mut reader = std::io::BufReader::new(socket.try_clone().unwrap());
            while let Some(request) = http::Request::read(&mut reader) {
                let status = *receiver.status.lock().unwrap();
                receiver
                    .seen
                    .lock()
                    .unwrap()
                    .push((status, serde_json::from_slice(&request.body).unwrap()));
                status
                    .into_iter()
                    .for_each(|status| _ = http::respond(&mut socket, status, &[], b"ok"));
            }
        });
        let file = files.write("url", format!("{}/hooks/s3cr3t\n", server.url()));
        (
            server,
            Webhook::options()
                .scheduled_drain()
                .args(&format!("--notice-url-file {}", file.display())),
        )
    }

    pub fn answer(&self, status: Option<u16>) {
        *self.status.lock().unwrap() = status;
    }

    pub fn answered(&self, status: Option<u16>, kind: &str) -> Vec<Value> {
        let seen = self.seen.lock().unwrap();
        seen.iter()
            .filter(|(given, it)| *given == status && it["kind"] == kind)
            .map(|(_, it)| it.clone())
            .collect()
    }
}

#[test]
fn messages_outlast_a_receiver_that_fails_and_hangs_and_a_leader_that_dies() {
    const HOSTILE: &str = "<!channel> @here `x` [click](http://evil.example) www.evil.example";
    let (receiver, files) = (Receiver::default(), Sandbox::new());
    let (_server, options) = receiver.start(&files);
    receiver.answer(Some(500));
    let mut site = Controlled::start(Site::with_nodes(&["n1"]), options);
    site.run(
        [
            notebook("a", "nb-1", HOSTILE),
            notebook("a", "nb-2", "ada"),
            notebook("b", "nb-3", "ada"),
        ]
        .map(|pod| pod.on("n1")),
    );
    site.ok("taint class --nodes n1 -n class --duration 16s --reason 'ML 101'");
    site.ok("drain class --at now --notice 4s --force --yes");
    let failed =
        eventually("a failed delivery", || receiver.answered(Some(500), "MustLeave").pop());
    eventually("it to be shown", || {
        site.reserve("status").mentions("could not be delivered: the receiver answered 500")
    });
    site.reserve("doctor").expect(3).says("could not be delivered").never_says("s3cr3t");
    assert!(site.webhook.metric("reserve_undelivered_messages", &[]) >= 2.0);

    receiver.answer(None);
    site.reaches("class", "Vacated", "Vacated");
    site.announces("class", "EndingSoon", "ends at");
    site.webhook.kill();
    receiver.answer(Some(200));
    site.webhook.restart();
    for (kind, count) in [("MustLeave", 2), ("Overdue", 1), ("Vacated", 1), ("EndingSoon", 1)] {
        eventually(kind, || receiver.answered(Some(200), kind).len() == count);
    }
    let delivered = receiver.answered(Some(200), "MustLeave");
    assert!(delivered.contains(&failed), "it changed between deliveries: {failed}");
    let to = |contact: &str| delivered.iter().find(|it| it["contact"] == contact).unwrap();
    assert_eq!(
        (&to("ada")["pods"], &to("ada")["reservation"]),
        (&json!(["a/nb-2", "b/nb-3"]), &json!("class"))
    );
    let said = text(&to(HOSTILE)["text"]);
    assert!(
        said.contains("will be evicted at")
            && said.contains("ML 101")
            && said.matches('`').count().is_multiple_of(2),
        "{said}"
    );
    for live in ["<!", "@here", "](", "http://", "www.evil", "evil.example", "`x`"] {
        assert!(!said.contains(live), "{live} in {said}");
    }
    eventually("the outbox to be empty", || {
        site.get("cm", "nodereserve/reserve-outbox")["data"].is_null()
    });
    eventually("nothing to be shown", || !site.reserve("status").mentions("delivered"));
    assert!(!site.webhook.logs().contains("s3cr3t"));
}
