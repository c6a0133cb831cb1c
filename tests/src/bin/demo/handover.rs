//! A research cloud moves the four least-used of its eight GPU nodes to another service.

use crate::{gpus, stage::Stage};

pub fn play(stage: &Stage) {
    stage.act("handover: Hand four of eight GPU nodes over");
    stage.say(
        "Each node has 27 DaemonSet pods and up to 15 notebooks. A class may not be disturbed.",
    );
    gpus::populate(stage);
    let uid = |pod: &str| stage.get("pod", pod)["metadata"]["uid"].take();
    let second = uid("research/jupyter-nb-researcher2-0");
    gpus::read_gpus(stage, "gpu-2", Some(&second));

    stage.run("reserve rank -l nvidia.com/gpu.present=true --protect class-ds1", 0);
    stage.run(
        "reserve cordon move -l nvidia.com/gpu.present=true --count 4 --protect class-ds1\n    --empty-by +14d --reason 'GPUs for the bare-metal pool' --contact ops@example.org",
        0,
    );
    stage.run("reserve blockers move --usage", 3);
    stage.run("reserve verify move --probe", 3);
    stage.run("reserve notify move --nodes gpu-1 --events", 0);

    stage.say("The people on gpu-1 and gpu-2 have agreed.");
    stage.run("reserve drain move --nodes gpu-1,gpu-2 --delete-emptydir-data --force --yes", 0);
    stage.run("reserve wait move --any", 0);
    stage.say("Both are empty, but a process has outlived its pod on gpu-2.");
    stage.run("reserve verify move --nodes gpu-1,gpu-2 --probe", 3);
    stage.say("Someone ends that process.");
    gpus::read_gpus(stage, "gpu-2", None);
    stage.run("reserve handover move --probe", 3);
    stage.run("delete node gpu-1 gpu-2", 0);
    stage.say("Weeks later, another admin picks it up. The class still holds the other two.");
    stage.run("reserve status move", 0);
    stage.say("The class has ended. Nobody wants to be up for the rest, so the controller is given a time.");
    stage.run("reserve drain move --at +8s --notice 3s --grace-period 2 --force --include-protected --yes", 0);
    let is_told = || stage.get("nres", "move")["status"]["told"].is_array();
    reserve_tests::eventually("the pods to be told", is_told);
    stage.run("reserve status move", 0);
    stage.run("reserve wait move", 0);
    stage.run("reserve handover move --probe --nodes gpu-3,gpu-4", 0);
}
