//! Generated files are what their sources give.

use reserve_tests::product;
use std::fs;

#[test]
fn the_crd_is_what_the_types_derive() {
    let path = product::workspace().join("manifests/chart/crds/nodereservations.yaml");
    let crd = reserve_model::reservation::schema::crd();
    if std::env::var_os("RESERVE_REGENERATE").is_some() {
        let header = "# Generated from the types in lib/model. CONTRIBUTING.md says how.\n";
        fs::write(&path, header.to_string() + &serde_saphyr::to_string(&crd).unwrap()).unwrap();
    }
    let stored: serde_json::Value =
        serde_saphyr::from_str(&fs::read_to_string(&path).unwrap()).unwrap();
    assert!(
        stored == crd,
        "run this test with RESERVE_REGENERATE=1, then scripts/render-manifests"
    );
}
