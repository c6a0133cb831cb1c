//! A reservation's own queue, and requeueing. Each scenario runs with flat quotas and with a
//! topology, against the stand-in and against a real Kueue if the environment names one.

mod queues;
mod refusals;
mod requeues;

use super::{
    timed::{Controlled, sleep_until, time},
    *,
};
use reserve_tests::{
    Webhook,
    kueue::{QUEUE_LABEL, RealKueue, StandInKueue, object},
    objects::{condition, job, merge},
};
use std::any::Any;

/// Makes the four tests of each scenario, in a module of its name.
macro_rules! scenarios {
    ($($name:ident),* $(,)?) => {$(
        mod $name {
            use super::*;

            #[test]
            fn flat() {
                super::$name(Queued::with_stand_in(Quotas::Flat));
            }

            #[test]
            fn by_topology() {
                super::$name(Queued::with_stand_in(Quotas::ByTopology));
            }

            #[test]
            fn flat_with_real_kueue() {
                Queued::with_real_kueue(Quotas::Flat).map(super::$name);
            }

            #[test]
            fn by_topology_with_real_kueue() {
                Queued::with_real_kueue(Quotas::ByTopology).map(super::$name);
            }
        }
    )*};
}
use scenarios;

#[derive(Clone, Copy, PartialEq)]
enum Quotas {
    Flat,
    ByTopology,
}

/// The nodes `g1` and `g2`, with 4 GPUs each, and an admin's queue `shared` that has all 8. The
/// namespaces `lab` and `guests` both use it.
struct Queued {
    _kueue: Box<dyn Any>,
    site: Controlled,
    quotas: Quotas,
}

impl Deref for Queued {
    type Target = Controlled;

    fn deref(&self) -> &Controlled {
        &self.site
    }
}

fn gpu_node(name: &str) -> reserve_tests::objects::Node {
    node(name).gpus(4).label("pool", "gpu")
}

/// A cluster of its own, since Kueue's CRDs would stay on a shared one.
fn bare_site() -> Site {
    Site::on(Box::new(Cluster::start()), ["g1", "g2"].map(gpu_node))
}

impl Queued {
    fn with_stand_in(quotas: Quotas) -> Queued {
        let site = bare_site();
        Queued::start(Box::new(StandInKueue::start(&site)), site, quotas)
    }

    fn with_real_kueue(quotas: Quotas) -> Option<Queued> {
        let site = RealKueue::is_available().then(bare_site)?;
        Some(Queued::start(Box::new(RealKueue::start(&site)), site, quotas))
    }

    fn start(kueue: Box<dyn Any>, site: Site, quotas: Quotas) -> Queued {
        let mut flavor = json!({"nodeLabels": {"pool": "gpu"}});
        if quotas == Quotas::ByTopology {
            let levels = json!({"levels": [{"nodeLabel": "kubernetes.io/hostname"}]});
            site.create(object("Topology", "hosts", levels));
            flavor["topologyName"] = "hosts".into();
        }
        site.create(object("ResourceFlavor", "gpus", flavor));
        let quota =
            json!({"name": "gpus", "resources": [{"name": "nvidia.com/gpu", "nominalQuota": "8"}]});
        let groups = json!([{"coveredResources": ["nvidia.com/gpu"], "flavors": [quota]}]);
        let spec = json!({"namespaceSelector": {}, "resourceGroups": groups});
        site.create(object("ClusterQueue", "shared", spec));
        for name in ["lab/shared", "guests/shared"] {
            site.create(object("LocalQueue", name, json!({"clusterQueue": "shared"})));
        }
        let site = Controlled::start(site, Webhook::options().scheduled_drain().kueue());
        Queued { _kueue: kueue, site, quotas }
    }

    fn queue_flag(&self) -> &'static str {
        match self.quotas {
            Quotas::Flat => "--queue",
            Quotas::ByTopology => "--queue-topology hosts",
        }
    }

    /// Sends a Job with no retry, each of whose pods takes a whole node.
    fn send(&self, path: &str, queue: &str, pods: u32) {
        let (namespace, name) = path.split_once('/').unwrap();
        let quick = json!({"terminationGracePeriodSeconds": 1});
        let mut job = job(pod(namespace, name).gpus(4).spec(quick));
        let spec =
            json!({"suspend": true, "backoffLimit": 0, "parallelism": pods, "completions": pods});
        merge(&mut job, json!({"metadata": {"labels": {QUEUE_LABEL: queue}}, "spec": spec}));
        self.create(job);
    }

    /// Waits until the Job has this many running pods.
    #[track_caller]
    fn pods_of(&self, path: &str, count: usize) -> Vec<Value> {
        let (namespace, name) = path.split_once('/').unwrap();
        self.await_running(&format!("{namespace}?labelSelector=workload={name}"), count)
    }

    #[track_caller]
    fn node_of(&self, path: &str) -> String {
        text(&self.pods_of(path, 1)[0]["spec"]["nodeName"]).into()
    }

    fn finish(&self, path: &str) {
        let pod = &self.pods_of(path, 1)[0];
        self.patch_status("pod", &path_of(pod), json!({"phase": "Succeeded"}));
    }

    #[track_caller]
    fn workload_of(&self, path: &str) -> Value {
        let (namespace, name) = path.split_once('/').unwrap();
        eventually(&format!("the Workload of {path}"), || {
            let mut all = self.list("workloads", namespace).into_iter();
            all.find(|it| it["metadata"]["ownerReferences"][0]["name"] == name)
        })
    }

    /// Waits until Kueue has looked at the Job and kept it waiting.
    #[track_caller]
    fn held_back(&self, path: &str) {
        eventually(&format!("{path} to be held back"), || {
            let workload = self.workload_of(path);
            condition(&workload, "QuotaReserved").is_some_and(|it| it["status"] == "False")
        });
    }

    #[track_caller]
    fn assert_has_not_failed(&self, path: &str) {
        let job = self.get("job", path);
        assert!(job["status"]["failed"].is_null(), "{job:#}");
        assert!(condition(&job, "Failed").is_none(), "{job:#}");
    }

    /// The names of all objects that have our label.
    fn our_objects(&self) -> Vec<String> {
        let kinds = ["resourceflavors", "clusterqueues", "localqueues"];
        let ours = |kind| self.list(kind, "?labelSelector=nodereserve.dev/reservation");
        kinds.into_iter().flat_map(ours).map(|it| path_of(&it)).collect()
    }

    #[track_caller]
    fn verdict(&self, subject: &str) -> String {
        text(&self.report(&format!("explain {subject}"), 0)["pods"][0]["verdict"]).into()
    }
}

fn path_of(object: &Value) -> String {
    let metadata = &object["metadata"];
    format!("{}/{}", text(&metadata["namespace"]), text(&metadata["name"]))
}
