//! Schedulers that offer each GPU many times over.

use super::{Verdict::*, *};

fn labelled(capacity: usize, gpus: usize) -> Scene {
    let labels = json!({"nvidia.com/gpu.count": gpus.to_string(), "nvidia.com/gpu.replicas": "1"});
    Scene::of(json!({"nvidia.com/gpu": capacity.to_string()}), labels)
}

fn seeing(scene: &Scene, on_bus: usize, gpus: usize) -> NodeVerdict {
    scene.judge(output(&bus(on_bus), &idle_gpu().repeat(gpus)))
}

#[test]
fn a_multiple_of_the_labelled_gpus_is_sharing_whatever_the_label_of_replicas_says() {
    for (capacity, on_bus) in [(80, 0), (80, 8), (16, 8)] {
        seeing(&labelled(capacity, 8), on_bus, 8).is(Clear, "8 GPUs seen");
        seeing(&labelled(capacity, 8), on_bus / 2, 4).is(Unknown, "4 of 8 GPUs");
    }
}

#[test]
fn with_no_label_or_bus_only_a_capacity_that_no_node_has_is_sharing() {
    seeing(&Scene::gpus(80), 0, 8).is(Clear, "8 GPUs seen");
    seeing(&Scene::gpus(80), 0, 7).is(Unknown, "7 of 80 GPUs");
    seeing(&Scene::gpus(16), 0, 8).is(Unknown, "8 of 16 GPUs");
}

#[test]
fn gpus_that_the_device_plugin_has_withdrawn_are_not_taken_for_sharing() {
    for (mut scene, left) in [(labelled(8, 4), 4), (Scene::gpus(80), 40)] {
        scene.node.status.allocatable.accelerators = vec![("nvidia.com/gpu".into(), left)];
        seeing(&scene, 0, 4).is(Unknown, "shows 4 of 8");
    }
}

#[test]
fn a_schedulers_register_of_gpus_is_believed_in_any_format() {
    let fields = "GPU-a1,2,32768,100,NVIDIA-Tesla V100,0,true:GPU-b2,2,32768,100,NVIDIA-T4,0,true:";
    for (resource, key, list) in [
        ("nvidia.com/gpu", "hami.io/node-nvidia-register", fields),
        ("nvidia.com/gpu", "hami.io/node-nvidia-register", r#"[{"id":"GPU-a1"},{"id":"GPU-b2"}]"#),
        ("volcano.sh/vgpu-number", "volcano.sh/node-vgpu-register", fields),
    ] {
        let mut scene = Scene::of(json!({resource: "4"}), json!({}));
        scene.node.meta.annotations.set(key, Some(list));
        seeing(&scene, 0, 2).is(Clear, "2 GPUs seen");
        seeing(&scene, 1, 1).is(Unknown, "1 of 2 GPUs");
    }
}
