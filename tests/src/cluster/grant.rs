//! Giving a test's users their permissions.

use serde_json::{Value, json};

use super::Cluster;
use crate::eventually;

const RBAC: &str = "rbac.authorization.k8s.io";

impl Cluster {
    /// Gives `user` an array of RBAC rules in every namespace, and waits until they are in force.
    #[track_caller]
    pub fn grant(&self, user: &str, rules: Value) {
        self.bind(None, user, rules);
    }

    /// [`Cluster::grant`] in one namespace.
    #[track_caller]
    pub fn grant_in(&self, namespace: &str, user: &str, rules: Value) {
        self.bind(Some(namespace), user, rules);
    }

    #[track_caller]
    fn bind(&self, namespace: Option<&str>, user: &str, mut rules: Value) {
        let kind = if namespace.is_some() { "Role" } else { "ClusterRole" };
        let name = format!("test-{:016x}", fastrand::u64(..));
        // A permission that nothing else gives shows when the authorizer has seen this very role.
        let marker = json!({"apiGroups": ["tests.invalid"], "resources": [name], "verbs": ["get"]});
        rules.as_array_mut().expect("rules are an array").push(marker);
        let metadata = json!({"name": name, "namespace": namespace});
        self.create(json!({"apiVersion": format!("{RBAC}/v1"), "kind": kind, "metadata": metadata, "rules": rules}));
        self.create(json!({
            "apiVersion": format!("{RBAC}/v1"),
            "kind": format!("{kind}Binding"),
            "metadata": metadata,
            "roleRef": {"apiGroup": RBAC, "kind": kind, "name": name},
            "subjects": [{"apiGroup": RBAC, "kind": "User", "name": user}],
        }));
        let attributes = json!({"group": "tests.invalid", "resource": name, "verb": "get", "namespace": namespace});
        let review = json!({
            "apiVersion": "authorization.k8s.io/v1",
            "kind": "SubjectAccessReview",
            "spec": {"user": user, "resourceAttributes": attributes},
        });
        eventually(&format!("the permissions of {user}"), || {
            self.create(review.clone())["status"]["allowed"] == true
        });
    }
}
