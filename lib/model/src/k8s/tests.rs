use super::PodSpec;
use crate::samples::{pod, read};
use serde_json::{Value, json};

fn gpus(limits: Value) -> i64 {
    pod(json!({"spec": {"containers": [{"resources": {"limits": limits}}]}}))
        .effective_requests()
        .gpus()
}

#[test]
fn only_devices_are_counted_and_a_share_is_use_of_one() {
    for name in [
        "amd.com/nic",
        "amd.com/vnic",
        "nvidia.com/switchdev",
        "nvidia.com/ovnk-mgmt-vf",
        "nvidia.com/priority",
        "rdma/hca",
        "example.org/output",
    ] {
        assert_eq!(gpus(json!({name: "4"})), 0, "{name}");
    }
    for name in [
        "nvidia.com/gpumem",
        "nvidia.com/gpucores",
        "aliyun.com/gpu-mem",
        "tencent.com/vcuda-core",
        "volcano.sh/vgpu-memory",
        "koordinator.sh/gpu",
        "iluvatar.ai/MR-V100.vMem",
    ] {
        assert_eq!(
            (gpus(json!({name: "3000"})), gpus(json!({name: "3000", "nvidia.com/gpu": "2"}))),
            (1, 2),
            "{name}"
        );
    }
    for name in [
        "nvidia.com/GA102GL_A10",
        "amd.com/cpx_nps4",
        "volcano.sh/vgpu-number",
        "cambricon.com/vmlu",
        "huawei.com/Ascend910B2",
        "aws.amazon.com/neuroncore",
    ] {
        assert_eq!(gpus(json!({name: "4"})), 4, "{name}");
    }
}

#[test]
fn a_pod_counts_with_what_its_node_has_granted_it() {
    let cpu = |amount: &str| json!({"requests": {"cpu": amount}});
    let counted = |asked, granted: &str, actual, reason: &str| {
        let statuses = |name| json!([{"name": name, "allocatedResources": {"cpu": granted}, "resources": cpu(actual)}]);
        let spec = json!({"containers": [{"name": "a", "resources": cpu(asked)}], "initContainers": [{"name": "b", "restartPolicy": "Always", "resources": cpu(asked)}]});
        let conditions = json!([{"type": "PodResizePending", "status": "True", "reason": reason}]);
        let status = json!({"containerStatuses": statuses("a"), "initContainerStatuses": statuses("b"), "conditions": conditions});
        pod(json!({"spec": spec, "status": status})).effective_requests().millicores() / 2000
    };
    assert_eq!(
        [
            counted("1", "1", "4", ""),
            counted("1", "5", "1", ""),
            counted("9", "2", "2", "Deferred"),
            counted("9", "2", "2", "Infeasible")
        ],
        [4, 5, 9, 2]
    );
}

#[test]
fn pods_of_one_template_share_their_lists_and_lose_only_the_token() {
    let spec = |token: &str, source: serde_json::Value| -> PodSpec {
        let mut volume = source;
        volume["name"] = json!(token);
        let container = json!({"name": "c", "volumeMounts": [{"name": token, "mountPath": "/t"}]});
        read(json!({"containers": [container], "volumes": [volume]}))
    };
    let [mut first, mut second] =
        ["kube-api-access-a", "kube-api-access-b"].map(|name| spec(name, json!({"projected": {}})));
    first.share_with([].into_iter());
    second.share_with([&first].into_iter());
    assert!(std::sync::Arc::ptr_eq(&first.containers, &second.containers));

    let mut disguised = spec("kube-api-access-c", json!({"emptyDir": {}}));
    disguised.share_with([&first].into_iter());
    assert_eq!((disguised.volumes.len(), disguised.containers[0].volume_mounts.len()), (1, 1));
}
