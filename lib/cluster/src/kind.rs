//! The kinds that we read and write, and their paths.

use reserve_model::k8s::kueue;

/// A resource of the API: its group, version and plural name.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Kind {
    /// Empty for the core group.
    pub group: &'static str,
    pub version: &'static str,
    pub plural: &'static str,
}

impl Kind {
    // Nodes, and what runs on them.
    pub const NODE: Self = Self::new("", "nodes");
    pub const NAMESPACE: Self = Self::new("", "namespaces");
    pub const POD: Self = Self::new("", "pods");
    pub const DAEMON_SET: Self = Self::new("apps", "daemonsets");
    pub const DEPLOYMENT: Self = Self::new("apps", "deployments");
    pub const STATEFUL_SET: Self = Self::new("apps", "statefulsets");
    pub const JOB: Self = Self::new("batch", "jobs");
    pub const CRON_JOB: Self = Self::new("batch", "cronjobs");
    pub const BUDGET: Self = Self::new("policy", "poddisruptionbudgets");
    pub const PRIORITY_CLASS: Self = Self::new("scheduling.k8s.io", "priorityclasses");
    pub const NOTEBOOK: Self = Self::new("kubeflow.org", "notebooks");
    pub const WORKSPACE: Self =
        Self { version: "v1beta1", ..Self::new("kubeflow.org", "workspaces") };

    // Storage, and devices that are offered through DRA.
    pub const VOLUME: Self = Self::new("", "persistentvolumes");
    pub const STORAGE_CLASS: Self = Self::new("storage.k8s.io", "storageclasses");
    pub const CSI_NODE: Self = Self::new("storage.k8s.io", "csinodes");
    pub const CLAIM: Self = Self::new("resource.k8s.io", "resourceclaims");
    pub const SLICE: Self = Self::new("resource.k8s.io", "resourceslices");

    // Kueue's, and the kinds that stand between some of its jobs and their pods.
    pub const WORKLOAD: Self = Self::of_kueue("workloads");
    pub const RESOURCE_FLAVOR: Self = Self::of_kueue("resourceflavors");
    pub const CLUSTER_QUEUE: Self = Self::of_kueue("clusterqueues");
    pub const LOCAL_QUEUE: Self = Self::of_kueue("localqueues");
    pub const TOPOLOGY: Self = Self::of_kueue("topologies");
    pub const JOB_SET: Self =
        Self { version: "v1alpha2", ..Self::new("jobset.x-k8s.io", "jobsets") };
    pub const RAY_CLUSTER: Self = Self::new("ray.io", "rayclusters");

    // Our own objects.
    pub const RESERVATION: Self = Self::new(reserve_model::reservation::GROUP, "nodereservations");
    pub const USAGE_RECORD: Self = Self::new(reserve_model::reservation::GROUP, "usagerecords");
    pub const POLICY: Self = Self::new(reserve_model::reservation::GROUP, "bookingpolicies");
    pub const BOOKING: Self = Self::new(reserve_model::reservation::GROUP, "bookings");
    pub const DECISION: Self = Self::new(reserve_model::reservation::GROUP, "bookingdecisions");
    pub const CRD: Self = Self::new("apiextensions.k8s.io", "customresourcedefinitions");
    pub const MUTATING: Self =
        Self::new("admissionregistration.k8s.io", "mutatingwebhookconfigurations");
    pub const VALIDATING: Self =
        Self::new("admissionregistration.k8s.io", "validatingwebhookconfigurations");
    pub const LEASE: Self = Self::new("coordination.k8s.io", "leases");
    pub const SECRET: Self = Self::new("", "secrets");
    pub const CONFIG_MAP: Self = Self::new("", "configmaps");
    pub const EVENT: Self = Self::new("", "events");

    // Who the caller is, and what someone may do.
    pub const OWN_REVIEW: Self = Self::new("authentication.k8s.io", "selfsubjectreviews");
    pub const ACCESS_REVIEW: Self = Self::new("authorization.k8s.io", "subjectaccessreviews");
    pub const OWN_ACCESS_REVIEW: Self =
        Self::new("authorization.k8s.io", "selfsubjectaccessreviews");

    const fn new(group: &'static str, plural: &'static str) -> Self {
        Self { group, version: "v1", plural }
    }

    const fn of_kueue(plural: &'static str) -> Self {
        Self { group: kueue::GROUP, version: kueue::VERSION, plural }
    }

    /// Where discovery describes its group and version.
    pub fn root(self) -> String {
        match self.group {
            "" => format!("/api/{}", self.version),
            group => format!("/apis/{group}/{}", self.version),
        }
    }

    /// The collection in `namespace`; for an empty one, in the whole cluster.
    pub fn collection(self, namespace: &str) -> String {
        match namespace {
            "" => format!("{}/{}", self.root(), self.plural),
            _ => format!("{}/namespaces/{}/{}", self.root(), escape(namespace), self.plural),
        }
    }

    /// The path of an object in a namespace.
    pub fn object(self, namespace: &str, name: &str) -> String {
        format!("{}/{}", self.collection(namespace), escape(name))
    }

    /// The path of a cluster-scoped object.
    pub fn named(self, name: &str) -> String {
        self.object("", name)
    }

    /// A list of one object, which a watch can follow and which needs no right to get.
    pub fn only(self, name: &str) -> Query {
        Query { fields: format!("metadata.name={name}"), ..self.all() }
    }

    /// A list of every object, in all namespaces.
    pub fn all(self) -> Query {
        Query {
            kind: self,
            namespace: String::new(),
            fields: String::new(),
            labels: String::new(),
            cached: false,
        }
    }
}

/// What to list or watch.
#[derive(Debug, Clone)]
pub struct Query {
    pub kind: Kind,
    /// Empty for all namespaces.
    pub namespace: String,
    /// A field selector, or empty.
    pub fields: String,
    /// A label selector, or empty.
    pub labels: String,
    /// Whether a slightly stale answer from the API server's cache will do. Never for a verdict,
    /// nor for an object that is then written.
    pub cached: bool,
}

impl Query {
    /// With an empty name, the pods that have no node yet.
    pub fn pods_on(node: &str) -> Self {
        Self { fields: format!("spec.nodeName={node}"), ..Kind::POD.all() }
    }

    /// The path of one page. `token` is the previous page's `continue`, and empty for the first.
    pub(crate) fn page(&self, size: u32, token: &str) -> String {
        // Version 0 allows an answer from the cache. The API server refuses it beside a token.
        let version = if self.cached && token.is_empty() { "0" } else { "" };
        let given = [
            ("fieldSelector", &*self.fields),
            ("labelSelector", &self.labels),
            ("resourceVersion", version),
            ("continue", token),
        ];
        let mut query = form_urlencoded::Serializer::new(format!("limit={size}"));
        query.extend_pairs(given.into_iter().filter(|(_, value)| !value.is_empty()));
        format!("{}?{}", self.kind.collection(&self.namespace), query.finish())
    }
}

/// So that no name can change the shape of a path.
fn escape(text: &str) -> String {
    form_urlencoded::byte_serialize(text.as_bytes()).collect()
}
