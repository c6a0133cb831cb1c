//! The same cloud books four GPU nodes by timetable and by amount, and lends them while they are idle.

use crate::stage::Stage;
use reserve_tests::{Value, eventually, json, objects::*};

pub fn play(stage: &Stage) {
    stage.act("booking: Book GPUs, have them free on time, and lend them meanwhile");
    // The notebooks that the hand-over evicted are waiting for GPUs, and would take these.
    for namespace in ["class-ds1", "research"] {
        stage
            .kubectl(&format!("delete statefulsets,pods --all -n {namespace} --wait=false"))
            .expect(0);
    }
    (1..=4).for_each(|index| {
        let node = node(&format!("h100-{index}")).gpus(4).label("gpu", "h100");
        stage.add_node(node.label("nvidia.com/gpu.product", "NVIDIA-H100-80GB-HBM3"));
    });
    ["ml101", "vision", "lab", "workshop", "students"]
        .into_iter()
        .for_each(|name| stage.namespace(name));
    let on_h100 = json!({"nodeSelector": {"gpu": "h100"}});
    for index in 1..=4 {
        stage.create(pod("students", &format!("sweep-{index}")).gpus(4).spec(on_h100.clone()));
        stage.running("students", &format!("sweep-{index}"));
    }

    stage.say(
        "Students fill every node, and a workshop is about to start. Seconds stand for hours here.",
    );
    stage.run("reserve taint workshop -l gpu=h100 --count 1 -n workshop --start +8s --duration 4h --lead 8s\n    --lend students", 0);
    stage.run("reserve drain workshop --at start --notice 3s --grace-period 2 --force --yes", 0);
    stage.run("reserve wait workshop", 0);
    stage.say("The node is free, and the class is late. A student borrows it, until the class's pod comes.");
    let borrower = pod("students", "borrower")
        .gpus(4)
        .spec(json!({"priorityClassName": "nodereserve-borrower"}));
    stage.create(borrower.spec(on_h100.clone()));
    stage.running("students", "borrower");
    let is_counted = |part: &str| {
        stage.get("nres", "workshop")["status"]["usage"]["gpus"][part].as_f64() == Some(4.0)
    };
    eventually("the loan to be counted", || is_counted("borrowed"));
    stage.run("reserve status workshop", 0);
    stage.create(Value::from(pod("workshop", "lesson").gpus(4).spec(on_h100)));
    stage.placements("workshop");
    eventually("the lesson to be counted", || is_counted("used"));
    stage.run("reserve usage workshop", 0);

    stage.say("Two classes share two nodes, and a job wants all 16 GPUs for three days.");
    stage.run("reserve taint ml101 -l gpu=h100 --count 2 -n ml101 --every 'Tue,Thu 14:00-16:00' --start +1d\n    --duration 16w --lead 30m", 0);
    stage.run("reserve taint vision -l gpu=h100 --count 2 -n vision --every 'Mon,Wed 10am-1pm' --start +1d\n    --duration 16w", 0);
    stage.run("reserve taint train -l gpu=h100 --gpus 16 -n lab --start earliest --duration 3d --replace-failed", 0);
    stage.run("reserve calendar -l gpu=h100", 0);

    stage.say("The workshop is over. The ledger keeps what it used.");
    stage.run("reserve release workshop", 0);
    stage.run("reserve usage --by account,model", 0);
}
