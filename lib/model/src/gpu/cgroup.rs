//! From the lines of `/proc/PID/cgroup` to a pod, a container or the host.

/// What a process's cgroups say of where it runs.
#[derive(Debug, Default, PartialEq)]
pub struct Place {
    /// As the API writes it, or the 32 digits of a static pod.
    pub pod_uid: Option<String>,
    pub container_id: Option<String>,
    /// Whether it was started by someone who logged in, rather than as a service.
    pub login: bool,
}

fn is_hex(text: &str, length: usize) -> bool {
    text.len() == length && text.bytes().all(|b| b.is_ascii_hexdigit())
}

fn pod_uid(segment: &str) -> Option<String> {
    let uid = segment.rsplit_once("pod")?.1.trim_end_matches(".slice").replace('_', "-");
    is_hex(&uid.replace('-', ""), 32).then_some(uid)
}

impl Place {
    pub fn of(lines: &[String]) -> Self {
        let mut place = Self::default();
        // A path may hold colons, so only the first two separate fields.
        for path in lines.iter().filter_map(|line| line.splitn(3, ':').nth(2)) {
            let segments = || path.split(['/', ':']);
            // Under kind and the like, the outer container comes first.
            let last_id = segments()
                .flat_map(|segment| segment.split(['-', '.']))
                .rfind(|part| is_hex(part, 64));
            // A container may name cgroups of its own, but those come after its pod's.
            place.pod_uid = place.pod_uid.or_else(|| segments().find_map(pod_uid));
            place.container_id = place.container_id.or(last_id.map(String::from));
            place.login |= path.contains("/user.slice");
        }
        place
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_runtime_and_driver_gives_the_pod_or_the_container() {
        let (uid, id, outer) =
            ("0a1b2c3d-1111-2222-3333-444455556666", "c".repeat(64), "d".repeat(64));
        let (slice, mirror) = (uid.replace('-', "_"), "e".repeat(32));
        for (line, pod) in [
            (format!("4:cpu,cpuacct:/kubepods/burstable/pod{uid}/{id}"), Some(uid)),
            (
                format!(
                    "0::/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod{slice}.slice/crio-{id}.scope/container"
                ),
                Some(uid),
            ),
            (
                format!("0::/kubepods.slice/kubepods-pod{slice}.slice/cri-containerd-{id}.scope"),
                Some(uid),
            ),
            (
                format!("1:name=systemd:/kubepods-besteffort-pod{slice}.slice:cri-containerd:{id}"),
                Some(uid),
            ),
            (format!("0::/docker/{outer}/kubepods/pod{uid}/{id}"), Some(uid)),
            (format!("0::/../../../burstable/pod{uid}/{id}"), Some(uid)),
            (format!("0::/kubepods/pod{mirror}/{id}"), Some(&mirror)),
            (format!("0::/../crio-{id}.scope"), None),
        ] {
            let place = Place::of(std::slice::from_ref(&line));
            assert_eq!(
                (place.pod_uid.as_deref(), place.container_id.as_ref()),
                (pod, Some(&id)),
                "{line}"
            );
        }
        assert_eq!(Place::of(&["0::/system.slice/crio.service".into()]), Place::default());
    }
}
