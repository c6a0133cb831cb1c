//! What admins, tenants and hardware do, with a stand-in for the scheduler.

use crate::{
    booking::{Booking, NODES, Nodes, PROTECTED, minutes, node_name, random_account},
    promise::Outage,
    rules::{Breach, Rule, borrows},
    term::{Event, Term},
    world::GPUS,
};
use jiff::{SignedDuration, tz::TimeZone};
use reserve_model::{
    allocate::conflicts,
    hold,
    k8s::{Pod, Toleration},
    reservation::labelled_holders,
    timeline::Inventory,
};
use serde_json::{Value, json};

impl Term {
    /// One in ten is stored with no check, as in a restore.
    fn submit(&mut self, booking: Booking) -> bool {
        let (world, name) = (&mut self.world, booking.name.clone());
        let object = world.object(&booking);
        if object.spec.is_err() {
            return false;
        }
        let nodes = world.nodes.values().filter(|it| booking.wants(it));
        let inventory = Inventory::new(nodes, &world.reservations, world.now);
        let old = world.reservations.get(&name);
        if self.rng.u8(..10) > 0 && !conflicts(&object, old, &inventory).is_empty() {
            world.judge.count("clashes refused");
            return false;
        }
        let before = world.bookings.get(&name).map(|it| it.spans.clone()).unwrap_or_default();
        world.store(booking);
        for span in self.world.bookings[&name].spans.clone() {
            if !before.iter().any(|it| (it.hold, it.end) == (span.hold, span.end)) {
                self.expect(&name, span);
            }
        }
        true
    }

    pub fn book(&mut self, name: &str) -> Result<(), Breach> {
        loop {
            let booking = Booking::random(name.into(), &mut self.rng, self.world.now);
            if self.submit(booking) {
                return self.run_plugin(name);
            }
        }
    }

    pub fn edit(&mut self, name: &str) -> Result<(), Breach> {
        let Some(mut booking) = self.world.bookings.get(name).cloned() else { return Ok(()) };
        let (rng, now) = (&mut self.rng, self.world.now);
        match rng.u8(..28) {
            0 | 24 => self.world.release(name),
            25.. => booking.account = random_account(rng),
            1..4 => booking.protects ^= true,
            4..7 => booking.drain = rng.bool().then(|| booking.random_drain(rng, now)),
            7..10 => booking
                .drain
                .iter_mut()
                .for_each(|it| (it.force, it.notice) = (rng.bool(), rng.i64(1..4) * 10)),
            10..12 => booking.lead = Some(rng.i64(1..13) * 15),
            12..15 => booking.lends ^= !booking.closed,
            15..18 => booking.end = booking.end.map(|it| it + minutes(60 * rng.i64(-20..100))),
            18..20 => booking
                .weekly
                .iter_mut()
                .for_each(|it| it.skip.push(TimeZone::UTC.to_datetime(now).date())),
            _ => match &mut booking.nodes {
                Nodes::Named(names) if names.len() > 1 && rng.bool() => _ = names.pop(),
                Nodes::Named(names) => {
                    names.extend(Some(node_name(rng.usize(..60))).filter(|it| !names.contains(it)))
                }
                Nodes::Amount { count, .. } => *count = rng.usize(1..5),
                Nodes::Rack(rack) => *rack = rng.usize(..12).to_string(),
            },
        }
        if self.world.bookings.contains_key(name) && self.submit(booking) {
            self.world.judge.count("edits");
        }
        self.run_plugin(name)
    }

    /// The plugin writes the nodes itself, and `kubectl apply` leaves them to the controller.
    fn run_plugin(&mut self, name: &str) -> Result<(), Breach> {
        let (world, by_plugin) = (&mut self.world, self.rng.bool());
        let own = world.nodes.values().filter(|it| {
            by_plugin && (world.reservations.selects(name, it) || hold::has_trace(it, name))
        });
        let planned = own.filter_map(|it| {
            Some(hold::plan(it, &world.reservations, world.now).node).filter(|new| new != it)
        });
        planned.collect::<Vec<_>>().into_iter().try_for_each(|node| world.patch_node(node))
    }

    pub fn break_node(&mut self) {
        let reach = if self.rng.bool() { NODES } else { 60 };
        let (number, now) = (self.rng.usize(..reach), self.world.now);
        let Some(mut node) = self.world.nodes.get(&node_name(number)).cloned() else { return };
        self.world.judge.disturb(node.name(), self.world.log.len());
        let lasts = match self.rng.u8(..5) {
            0 => SignedDuration::from_secs(self.rng.i64(1..20)),
            1..3 => minutes(self.rng.i64(1..10)),
            _ => minutes(self.rng.i64(10..3000)),
        };
        self.at(now + lasts, Event::NodeReturns(number));
        self.at(now + minutes(5), Event::Look);
        let name = node.name().to_string();
        let kind = self.rng.u8(..10);
        match kind {
            1 => (node.spec.taints, node.spec.unschedulable) = Default::default(),
            2 => node.meta.labels.set("rack", Some(&self.rng.usize(..12).to_string())),
            // Its device plugin stops.
            3..5 => node.status.allocatable.accelerators[0].1 = 0,
            _ if !node.status.conditions.ready => {}
            _ => (node.status.conditions.ready, node.status.conditions.since) = (false, Some(now)),
        }
        if kind == 0 {
            self.world.delete_node(&name)
        } else {
            self.world.put_node(node)
        }
        if self.world.is_out(&name) {
            self.world.judge.outages.entry(name).or_insert(Outage { since: now, seen_since: None });
        }
    }

    /// Closes one of the members of the booking called `name`, for an hour of its next window.
    pub fn plan_maintenance(&mut self, name: &str) -> Result<(), Breach> {
        let now = self.world.now;
        let Some(booking) = self.world.bookings.get(name) else { return Ok(()) };
        let Nodes::Amount { members, .. } = &booking.nodes else { return Ok(()) };
        let Some((member, span)) = members.first().zip(booking.span(now)) else { return Ok(()) };
        let start = span.start.max(now) + minutes(30);
        let name = format!("work-{}", self.world.version());
        let closure = Booking {
            closed: true,
            nodes: Nodes::Named(vec![member.clone()]),
            start: Some(start),
            end: Some(start + minutes(60)),
            weekly: None,
            drain: None,
            lends: false,
            ..Booking::random(name.clone(), &mut self.rng, now)
        };
        self.submit(closure);
        self.at(start + minutes(90), Event::Release(name.clone()));
        self.run_plugin(&name)
    }

    pub fn release(&mut self, name: &str) -> Result<(), Breach> {
        if self.world.bookings.contains_key(name) {
            self.world.release(name);
        }
        self.run_plugin(name)
    }

    /// Borrowers try for the idle GPUs of `nodes`.
    pub fn borrow(&mut self, nodes: &[String]) -> Result<(), Breach> {
        for node in nodes {
            for _ in self.world.pods_on(node).len()..GPUS {
                let mut raw = self.random_pod(Some("other"), node);
                raw["spec"]["priority"] = json!(-5);
                raw["spec"]["preemptionPolicy"] = json!("Never");
                if let Some(pod) = self.try_for(raw, node)? {
                    self.bind(pod, node);
                }
            }
        }
        Ok(())
    }

    /// An admitted pod waits for some GPUs, with a scheduler that preempts nobody.
    pub fn queue_pod(&mut self, namespace: &str) {
        let now = self.world.now;
        let gpus = self.rng.usize(1..=GPUS);
        let mut raw = self.random_pod(Some(namespace), "");
        let container =
            json!({"name": "c", "resources": {"requests": {"nvidia.com/gpu": gpus.to_string()}}});
        raw["spec"] = json!({"schedulerName": "volcano", "priority": 0, "containers": [container]});
        raw["status"] = json!({"phase": "Pending"});
        let replica = self.replicas.iter().find(|replica| !replica.is_down);
        let Some(pod) = replica.and_then(|replica| replica.admit(raw, now)) else { return };
        let waits = if self.rng.bool() { self.rng.i64(1..30) } else { self.rng.i64(30..7200) };
        self.at(now + SignedDuration::from_secs(31), Event::Look);
        self.at(now + SignedDuration::from_secs(waits), Event::GivesUp(pod.meta.uid.clone()));
        self.world.pods_on_mut("").push(pod.into());
    }

    pub fn bring_back(&mut self, number: usize) {
        let world = &mut self.world;
        let mut node =
            world.nodes.get(&node_name(number)).cloned().unwrap_or_else(|| world.bare_node(number));
        (node.status.conditions.ready, node.status.conditions.since) = (true, None);
        node.status.allocatable.accelerators[0].1 = GPUS as i64;
        world.judge.disturb(node.name(), world.log.len());
        world.put_node(node);
    }

    /// Some pods end, and others try for these nodes: of `namespace`, or else of anyone.
    pub fn traffic(&mut self, nodes: &[String], namespace: Option<&str>) -> Result<(), Breach> {
        for node in nodes {
            if !self.world.pods_on(node).is_empty() && self.rng.bool() {
                self.world.pods_on_mut(node).remove(0);
            }
            let raw = self.random_pod(namespace, node);
            if let Some(pod) = self.try_for(raw, node)? {
                self.bind(pod, node);
            }
        }
        Ok(())
    }

    pub fn random_pod(&mut self, namespace: Option<&str>, node: &str) -> Value {
        let (rng, world) = (&mut self.rng, &self.world);
        let neighbour = || {
            world
                .bookings
                .values()
                .filter(|it| world.nodes.get(node).is_some_and(|node| it.wants(node)))
        };
        let other = neighbour().nth(rng.usize(..3)).map_or("other", |it| &it.name);
        let namespace = namespace.unwrap_or([PROTECTED, "other", other][rng.usize(..3)]);
        let uid = rng.u64(..).to_string();
        let mut pod = json!({
            "metadata": {"name": uid, "namespace": namespace, "uid": uid, "creationTimestamp": world.now},
            "spec": {
                "containers": [{"name": "c", "resources": {"requests": {"nvidia.com/gpu": "1"}}}],
                "terminationGracePeriodSeconds": ([1, 30, 120][rng.usize(..3)]), "priority": 0,
            },
            "status": {"phase": "Running"},
        });
        if rng.u8(..4) > 0 {
            pod["metadata"]["ownerReferences"] = json!([{"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "r", "uid": "r", "controller": true}]);
        }
        if rng.u8(..10) == 0 {
            pod["metadata"]["annotations"] =
                json!({"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"});
        }
        let spec = &mut pod["spec"];
        if rng.u8(..4) == 0 {
            spec["volumes"] = json!([{"name": "scratch", "emptyDir": {}}]);
        }
        match rng.u8(..10) {
            0..2 => spec["tolerations"] = json!([{"operator": "Exists"}]),
            2 => {
                spec["tolerations"] =
                    json!([{"key": "nodereserve.dev/reserved", "operator": "Exists"}])
            }
            3 => {
                spec["tolerations"] = json!(
                    world.nodes.get(node).map(|it| it
                        .barriers()
                        .iter()
                        .map(Toleration::of)
                        .collect::<Vec<_>>())
                )
            }
            4 => spec["nodeName"] = json!(node),
            5..7 => (spec["priority"], spec["preemptionPolicy"]) = (json!(-5), json!("Never")),
            _ => {}
        }
        pod
    }

    /// The pod as admitted by either replica, if it could then get to `node`. With both down, the
    /// hooks fail closed for a pod that has a way past a taint, and let any other by.
    pub fn try_for(&mut self, raw: Value, node: &str) -> Result<Option<Pod>, Breach> {
        let Some(node) = self.world.nodes.get(node) else { return Ok(None) };
        let first = self.rng.usize(..2);
        let replica =
            [first, 1 - first].into_iter().map(|it| &self.replicas[it]).find(|it| !it.is_down);
        let asked: Pod = serde_json::from_value(raw.clone()).unwrap();
        let is_barred =
            self.world.bars(&asked, node, replica.map_or(usize::MAX, |it| it.cache.seen));
        let pod = match replica {
            Some(replica) => replica.admit(raw, self.world.now),
            None => Some(asked)
                .filter(|it| it.spec.tolerations.is_empty() && it.spec.node_name.is_empty()),
        };
        let pod = pod.filter(|it| {
            !it.spec.node_name.is_empty()
                || (it.spec.selects(node)
                    && Toleration::all(&it.spec.tolerations, &node.barriers()))
        });
        self.world.require(!is_barred || pod.is_none(), Rule::NoStranger, || {
            format!("{pod:?} gets to {node:?}")
        })?;
        if is_barred {
            self.world.judge.count("strangers kept off");
        }
        Ok(pod)
    }

    fn bind(&mut self, mut pod: Pod, node: &str) {
        let world = &mut self.world;
        if labelled_holders(&world.nodes[node])
            .any(|it| world.bookings.get(it).is_some_and(|it| borrows(it, &pod)))
        {
            world.judge.count("borrowers on held nodes");
        }
        pod.spec.node_name = node.into();
        let pods = world.pods_on_mut(node);
        let victim = pods.iter().position(|it| it.spec.priority < pod.spec.priority);
        if let Some(victim) = victim.filter(|_| pods.len() == GPUS) {
            pods.remove(victim);
        }
        pods.extend((pods.len() < GPUS).then(|| pod.into()));
    }
}
