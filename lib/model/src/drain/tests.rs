use super::*;
use crate::{
    hold,
    pods::{Consent, Context, Finding, PodReport},
    samples::*,
};
use serde_json::json;

#[test]
fn every_finding_needs_its_own_flag() {
    let findings = vec![
        Finding::Protected { by: "r".into() },
        Finding::Unmanaged,
        Finding::EmptyDir { volumes: vec![] },
    ];
    let pod = PodReport { namespace: "a".into(), findings, ..PodReport::default() };
    let all = Terms {
        consents: vec![Consent::IncludeProtected, Consent::Force, Consent::DeleteEmptyDirData],
        ..Terms::default()
    };
    for withheld in &all.consents {
        let mut terms = all.clone();
        terms.consents.retain(|consent| consent != withheld);
        assert_eq!(next_step(&pod, &terms), Step::Keep(vec![*withheld]));
    }
    assert_eq!(next_step(&pod, &all), Step::Evict);
    assert_eq!(next_step(&pod, &Terms { namespaces: vec!["b".into()], ..all }), Step::Skip);
}

#[test]
fn a_fresh_read_spares_a_pod_for_whatever_has_changed() {
    let planned = dedicated("r", json!({}));
    let held = hold::plan(&node("n1", json!({})), &cluster_with([planned.clone()]), now()).node;
    let owned =
        json!({"metadata": {"ownerReferences": [{"kind": "ReplicaSet", "controller": true}]}});
    let judge = |stored: Option<_>, extra, node| {
        let context = Context {
            reservations: stored.iter().cloned().collect(),
            reservation: stored,
            ..Context::new(now())
        };
        recheck(
            &planned,
            &pod(merged(owned.clone(), extra)),
            Some(node),
            &context,
            &Terms::default(),
        )
    };
    let (same, mut edited, open) =
        (|| Some(planned.clone()), planned.clone(), node("n1", json!({})));
    edited.meta.generation += 1;
    assert_eq!(judge(same(), json!({}), &held), Ok(()));
    assert_eq!(judge(None, json!({}), &held), Err(Reprieve::Changed));
    assert_eq!(judge(Some(edited), json!({}), &held), Err(Reprieve::Changed));
    assert_eq!(judge(same(), json!({}), &open), Err(Reprieve::NotHeld("r".into())));
    assert_eq!(
        judge(same(), json!({"metadata": {"namespace": "team-a"}}), &held),
        Err(Reprieve::Admitted("r".into()))
    );
    let key = "karpenter.sh/do-not-disrupt";
    assert_eq!(
        judge(same(), json!({"metadata": {"annotations": {key: "true"}}}), &held),
        Err(Reprieve::Protected(key.into()))
    );
}
