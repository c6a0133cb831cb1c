//! The hand-over, as an admin who works from a ticket does it.

use super::*;

#[test]
fn one_owners_pods_are_drained_and_every_step_can_be_pasted_and_kept() {
    let site = Site::with_nodes(&["n1", "n2"]);
    let notebooks = (1..=6).map(|n| {
        notebook("class", &format!("nb-{n}"), &format!("s{n}@example.edu"))
            .label("row", &(n / 3).to_string())
    });
    site.run(notebooks.map(|pod| pod.on("n1")));
    site.ok("cordon move --nodes n1,n2");
    site.refuses(
        "drain move --pod class/nb-7 --force --yes",
        &["no pod class/nb-7 blocks", "did you mean"],
    );
    site.reserve("drain move --pod class/nb-6 --yes").expect(3).says("needs --force");
    let result = site.reserve("drain move --pod class/nb-6 --force --yes -o markdown").expect(3);
    result.says("| n1 | class/nb-6 | evicted |").says("`s6@example.edu`");
    site.reserve("drain move --pod-selector row=0 --force --yes")
        .expect(3)
        .says("contact: s1@example.edu");
    assert_eq!(site.pods("class"), ["nb-3", "nb-4", "nb-5"]);
    site.ok("notify move -o markdown").says("### To: `s3@example.edu`");

    site.reserve("handover move").expect(3);
    let ticket = site
        .ok("status move -o markdown")
        .says("- [x] **n2**")
        .says("signed off by admin")
        .says("closed by cordon");
    (3..=5).for_each(|n| _ = ticket.clone().says(&format!("class/nb-{n} (`s{n}@example.edu`)")));

    site.ok("release move --dry-run")
        .says("evidence of n2 goes with this release")
        .says("--record FILE");
    let file = site.sandbox().write("taken.json", "an earlier record");
    site.refuses(
        &format!("release move --record {}", file.display()),
        &["nothing was released", "new file"],
    );
    let file = file.with_file_name(format!("{}.json", fastrand::u64(..)));
    site.ok(&format!("release move --record {}", file.display()))
        .never_says("goes with this release");
    let record: Value = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
    assert_eq!(record["metadata"]["releasedBy"], "admin");
    assert!(
        items(&record["items"][0]["status"]["handovers"][0]["evidence"])
            .contains(&json!("signed off by admin"))
    );
}
