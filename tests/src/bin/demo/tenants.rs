//! An admin offers a pool once, and a lecturer books it within the limits.

use crate::stage::Stage;
use reserve_tests::{eventually, objects::*, tutorial::add_tenant};

const LECTURER: &str = "--as system:serviceaccount:course-ml:lecturer";

pub fn play(stage: &Stage) {
    stage.act("tenants: Let lecturers book for themselves");
    for index in 1..=4 {
        let node = node(&format!("l40s-{index}")).gpus(4).label("gpu", "l40s");
        stage.add_node(node.label("nvidia.com/gpu.product", "NVIDIA-L40S"));
    }
    add_tenant(stage, "course-ml", "lecturer");
    let as_lecturer =
        |line: &str, code| stage.run(&format!("{line}\n    -n course-ml {LECTURER}"), code);

    stage.say("The admin offers 16 GPUs to every course. Seconds stand for minutes here.");
    stage.run("reserve offer l40s -l gpu=l40s -n 'course-*' --max-gpus 8 --max-gpu-hours 200\n    --approval over-limit --no-show 4s", 0);
    stage.say("The lecturer has only edit in the course's namespace, and the tenant's role.");
    as_lecturer(
        "reserve book lab --gpus 8 --every 'Wed 09:00-12:00' --start +1d --duration 12w",
        0,
    );
    as_lecturer("reserve offer", 0);

    stage.say("The exam needs more than the limit, so it waits for a person.");
    as_lecturer("reserve book exam --gpus 16 --start +90d --duration 4h --reason 'Final exam'", 3);
    stage.run("reserve approve course-ml/exam --yes", 0);

    stage.say("Nobody comes for this one, so its node opens to everyone again.");
    as_lecturer("reserve book trial --gpus 4 --start earliest --duration 1h", 0);
    let is_given_up = || stage.get("booking", "course-ml/trial")["status"]["givenUpAt"].is_string();
    eventually("the window to be given up", is_given_up);
    as_lecturer("get bookings", 0);
    as_lecturer("reserve cancel trial", 0);
}
