//! A lab keeps two nodes for Spark executors.

use crate::stage::Stage;
use reserve_tests::{Value, json, objects::*};

pub fn play(stage: &Stage) {
    stage.act("spark: Keep two nodes for Spark executors");
    stage.namespace("spark");
    stage.namespace("web");
    stage.run("reserve taint spark --nodes wrk-1,wrk-2 -n spark --for spark-executor\n    --reason 'executors must always find room' --contact ops@example.org", 0);

    let spark = |name: &str, role: &str| {
        Value::from(pod("spark", name).label("spark-role", role).requests("4", "16Gi"))
    };
    stage.until_admitted(&spark("trial", "executor"), "nodereserve.dev/reserved");
    stage.say("A job starts. Its pods have no toleration and no affinity of their own.");
    stage.create(spark("job-driver", "driver"));
    (1..=3).for_each(|index| _ = stage.create(spark(&format!("job-exec-{index}"), "executor")));
    stage.placements("spark");

    stage.say("A pod of another team copies the executors' label and their toleration.");
    let toleration =
        json!({"key": "nodereserve.dev/reserved", "value": "spark", "effect": "NoSchedule"});
    stage.submit(pod("web", "squatter").label("spark-role", "executor").tolerate(toleration), 1);
    stage.say("Another tolerates everything. It is steered away, and runs.");
    stage.submit(pod("web", "tolerant").tolerate(json!({"operator": "Exists"})), 0);
    stage.placements("web");
}
