//! A stand-in for Kueue, which does only what our tests rely on, and only for batch Jobs.
//!
//! It counts nothing but GPUs. With a topology, it also wants enough GPUs on nodes whose taints the
//! flavor tolerates, and leaves the choice among them to the scheduler.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread::{self, JoinHandle},
    time::Duration,
};

use serde_json::{Value, json};

use super::{QUEUE_LABEL, install_loose_crds, object};
use crate::{Api, objects::condition};

const IN_USE: &str = "kueue.x-k8s.io/resource-in-use";
const GPU: &str = "nvidia.com/gpu";

/// Dropping it stops it.
pub struct StandInKueue {
    is_stopped: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl StandInKueue {
    pub fn start(api: &Api) -> StandInKueue {
        install_loose_crds(api, "v1beta2");
        let is_stopped = Arc::new(AtomicBool::new(false));
        let (api, stop) = (api.clone(), is_stopped.clone());
        let thread = thread::spawn(move || {
            while !stop.load(Ordering::Relaxed) {
                Round::read(&api).act();
                thread::sleep(Duration::from_millis(200));
            }
        });
        StandInKueue { is_stopped, thread: Some(thread) }
    }
}

impl Drop for StandInKueue {
    fn drop(&mut self) {
        self.is_stopped.store(true, Ordering::Relaxed);
        _ = self.thread.take().map(JoinHandle::join);
    }
}

fn each(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn name(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap_or_default()
}

fn path(object: &Value) -> String {
    match object["metadata"]["namespace"].as_str() {
        Some(namespace) => format!("{namespace}/{}", name(object)),
        None => name(object).into(),
    }
}

fn is(object: &Value, kind: &str) -> bool {
    condition(object, kind).is_some_and(|it| it["status"] == "True")
}

fn is_deleted(object: &Value) -> bool {
    object["metadata"]["deletionTimestamp"].is_string()
}

fn number(quantity: &Value) -> u64 {
    quantity.as_str().and_then(|it| it.parse().ok()).unwrap_or(0)
}

fn gpus_of(workload: &Value) -> u64 {
    let pods = &workload["spec"]["podSets"][0];
    let each = number(&pods["template"]["spec"]["containers"][0]["resources"]["limits"][GPU]);
    each * pods["count"].as_u64().unwrap_or(0)
}

/// The cluster at one moment.
struct Round<'a> {
    api: &'a Api,
    jobs: Vec<Value>,
    workloads: Vec<Value>,
    cluster_queues: Vec<Value>,
}

impl<'a> Round<'a> {
    fn read(api: &'a Api) -> Round<'a> {
        Round {
            api,
            workloads: api.list("workloads", ""),
            jobs: api.list("jobs", &format!("?labelSelector={QUEUE_LABEL}")),
            cluster_queues: api.list("clusterqueues", ""),
        }
    }

    /// A write that comes too late is made again in the next round.
    fn patch(&self, kind: &str, object: &Value, part: &str, mut patch: Value) -> bool {
        patch["metadata"]["resourceVersion"] = object["metadata"]["resourceVersion"].clone();
        let path = self.api.path(kind, &path(object)) + part;
        self.api.request("PATCH", &path, Some(&patch)).is_ok()
    }

    /// Writes the object's one condition, unless it has just that.
    fn say(&self, kind: &str, object: &Value, said: Value, admission: Value) -> bool {
        let status = json!({"conditions": [said], "admission": admission});
        object["status"]["conditions"] != status["conditions"]
            && self.patch(kind, object, "/status", json!({"status": status}))
    }

    fn act(&self) {
        self.cluster_queues.iter().for_each(|queue| self.keep(queue));
        let is_for = |workload: &Value, job: &Value| {
            workload["metadata"]["ownerReferences"][0]["uid"] == job["metadata"]["uid"]
        };
        for orphan in
            self.workloads.iter().filter(|it| !self.jobs.iter().any(|job| is_for(it, job)))
        {
            self.api.delete("workload", &path(orphan));
        }
        for job in &self.jobs {
            let Some(workload) = self.workloads.iter().find(|it| is_for(it, job)) else {
                self.api.try_create(workload_of(job));
                continue;
            };
            // What this round has read of the quota is out of date after an admission.
            if self.follow(job, workload) {
                return;
            }
        }
    }

    fn admitted_by(&self, queue: &Value) -> impl Iterator<Item = &Value> {
        let is_admitted = |it: &&Value| it["status"]["admission"]["clusterQueue"] == name(queue);
        self.workloads.iter().filter(is_admitted)
    }

    fn keep(&self, queue: &Value) {
        let may_go = is_deleted(queue) && self.admitted_by(queue).next().is_none();
        let finalizers = if may_go { Value::Null } else { json!([IN_USE]) };
        if queue["metadata"]["finalizers"] != finalizers {
            self.patch("clusterqueue", queue, "", json!({"metadata": {"finalizers": finalizers}}));
        }
        let is_held = queue["spec"]["stopPolicy"] == "Hold";
        let (status, reason) = if is_held { ("False", "Stopped") } else { ("True", "Ready") };
        let active = json!({"type": "Active", "status": status, "reason": reason});
        self.say("clusterqueue", queue, active, Value::Null);
    }

    /// Says whether it has admitted the job.
    fn follow(&self, job: &Value, workload: &Value) -> bool {
        let without_quota = |said: Value| self.say("workload", workload, said, Value::Null);
        let waits = |why: &str| json!({"type": "QuotaReserved", "status": "False", "message": why});
        let queue_name = &job["metadata"]["labels"][QUEUE_LABEL];
        if is(job, "Complete") || is(job, "Failed") {
            without_quota(json!({"type": "Finished", "status": "True"}));
        } else if workload["spec"]["active"] == false {
            if job["spec"]["suspend"] == false {
                self.patch("job", job, "", json!({"spec": {"suspend": true}}));
            } else if job["status"]["active"].as_u64().unwrap_or(0) == 0 {
                without_quota(waits("The workload is deactivated"));
            }
        } else if is(workload, "QuotaReserved") {
            self.start(job, workload);
        } else if workload["spec"]["queueName"] != *queue_name {
            self.patch("workload", workload, "", json!({"spec": {"queueName": queue_name}}));
        } else {
            match self.admission(workload) {
                Ok(admission) => {
                    let reserved = json!({"type": "QuotaReserved", "status": "True"});
                    return self.say("workload", workload, reserved, admission);
                }
                Err(why) => _ = without_quota(waits(why)),
            }
        }
        false
    }

    fn admission(&self, workload: &Value) -> Result<Value, &'static str> {
        let namespace = &workload["metadata"]["namespace"];
        let local = format!(
            "{}/{}",
            namespace.as_str().unwrap(),
            workload["spec"]["queueName"].as_str().unwrap()
        );
        let local = self.api.try_get("localqueue", &local).ok_or("LocalQueue doesn't exist")?;
        let queue = self.cluster_queues.iter().find(|it| local["spec"]["clusterQueue"] == name(it));
        let queue = queue.filter(|it| is(it, "Active") && !is_deleted(it));
        let queue = queue.ok_or("ClusterQueue is inactive")?;
        let listed = each(&queue["spec"]["namespaceSelector"]["matchExpressions"]);
        if !listed.iter().all(|it| each(&it["values"]).contains(namespace)) {
            return Err("workload namespace doesn't match ClusterQueue selector");
        }
        let quotas = &queue["spec"]["resourceGroups"][0]["flavors"][0];
        let quota = each(&quotas["resources"]).iter().find(|it| it["name"] == GPU);
        let quota = quota.map_or(0, |it| number(&it["nominalQuota"]));
        let wanted = self.admitted_by(queue).map(gpus_of).sum::<u64>() + gpus_of(workload);
        if wanted > quota {
            return Err("insufficient unused quota for nvidia.com/gpu");
        }
        let flavor = self.api.try_get("resourceflavor", quotas["name"].as_str().unwrap());
        let flavor = flavor.ok_or("ClusterQueue is inactive")?["spec"].take();
        if flavor["topologyName"].is_string() && wanted > self.gpus_within_reach(&flavor) {
            return Err("the topology does not fit its pods");
        }
        Ok(json!({"clusterQueue": name(queue), "flavor": flavor}))
    }

    fn gpus_within_reach(&self, flavor: &Value) -> u64 {
        let is_tolerated =
            |taint: &Value| each(&flavor["tolerations"]).iter().any(|it| it["key"] == taint["key"]);
        let has_labels = |node: &Value| {
            let mut labels = flavor["nodeLabels"].as_object().into_iter().flatten();
            labels.all(|(key, value)| node["metadata"]["labels"][key] == *value)
        };
        let mut nodes = self.api.list("nodes", "");
        nodes.retain(|node| {
            has_labels(node) && each(&node["spec"]["taints"]).iter().all(is_tolerated)
        });
        nodes.iter().map(|node| number(&node["status"]["allocatable"][GPU])).sum()
    }

    /// A Job's template can be changed only until it has first started.
    fn start(&self, job: &Value, workload: &Value) {
        if job["spec"]["suspend"] == false {
            return;
        }
        let mut spec = json!({"suspend": false});
        if job["status"]["startTime"].is_null() {
            let flavor = &workload["status"]["admission"]["flavor"];
            let placed =
                json!({"nodeSelector": flavor["nodeLabels"], "tolerations": flavor["tolerations"]});
            spec["template"] = json!({"spec": placed});
        }
        self.patch("job", job, "", json!({"spec": spec}));
    }
}

fn workload_of(job: &Value) -> Value {
    let pods = json!({"count": job["spec"]["parallelism"], "template": job["spec"]["template"]});
    let queue_name = &job["metadata"]["labels"][QUEUE_LABEL];
    let spec = json!({"active": true, "queueName": queue_name, "podSets": [pods]});
    let mut workload = object("Workload", &format!("{}-workload", path(job)), spec);
    workload["metadata"]["ownerReferences"] = json!([{
        "apiVersion": "batch/v1", "kind": "Job", "controller": true,
        "name": name(job), "uid": job["metadata"]["uid"],
    }]);
    workload
}
