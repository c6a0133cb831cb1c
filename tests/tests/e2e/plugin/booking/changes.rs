//! A booking on its second day.

use super::*;

#[test]
fn a_booking_is_extended_and_shared_and_each_change_names_who_made_it() {
    let site = controlled(2);
    site.bind("grace", "nodereserve-operator", "patch nodes");
    let end = in_seconds(7 * 86_400);
    site.ok(&format!("taint lab --nodes g1 -n a --end {end} --as grace"));
    site.ok(&format!(
        "taint next --nodes g1 -n z --start {} --duration 1d",
        end + seconds(3 * 86_400)
    ));
    site.ok("taint lab --extend 2d --add-namespace b,c --as grace");
    assert_eq!(
        (time(&site.spec("lab")["endTime"]), &site.spec("lab")["admit"][0]["namespaces"]),
        (end + seconds(2 * 86_400), &json!(["a", "b", "c"]))
    );
    site.refuses("taint lab --extend 2d", &["next has already dedicated g1", "The first clash is"]);
    site.refuses("taint lab --end never", &["next has already dedicated g1"]);
    site.refuses("taint lab --remove-namespace bb", &["does not admit", "a, b, c"]);
    site.refuses("taint lab --remove-namespace a,b,c", &["the last namespace"]);
    site.ok("release next");
    site.ok("taint lab --end never --remove-namespace a");
    assert_eq!(
        (&site.spec("lab")["endTime"], &site.spec("lab")["admit"][0]["namespaces"]),
        (&Value::Null, &json!(["b", "c"]))
    );
    site.refuses("taint lab --extend 1d", &["no end to extend"]);

    site.announces("lab", "Created", "Created by grace: 1 node dedicated to pods in a");
    assert!(site.announces("lab", "Changed", "Changed by grace").contains("endTime: "));
    site.announces("next", "Released", "Released by admin");

    let joined = ["x", "y"]
        .map(|name| site.ok(&format!("cordon {name} --nodes g2 --dry-run -o yaml")).stdout)
        .concat()
        + &site.ok("export lab").stdout;
    site.kubectl(&format!("apply -f {}", site.sandbox().write("joined.yaml", joined).display()))
        .expect(0);
    assert_eq!(site.list("nres", "").len(), 3);
    site.refuses("export lap", &["did you mean lab"]);
}
