//! Files that the node's host has and the real machine does not.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Command,
};

use super::RealNode;
use crate::Outcome;

impl RealNode {
    /// Puts an executable file at an absolute path. Pods that start afterwards see it through a hostPath.
    pub fn host_file(&self, path: &str, content: impl AsRef<[u8]>) {
        write_executable(&self.make_private(path), content.as_ref());
    }

    /// Makes a stand-in character device, such as `/dev/nvidia0`.
    pub fn host_device(&self, path: &str) {
        // The numbers of /dev/full: any container may open it, and unlike /dev/null nothing else has it open.
        Outcome::of(
            Command::new("mknod")
                .args(["-m", "666"])
                .arg(self.make_private(path))
                .args(["c", "1", "7"]),
        )
        .expect(0);
    }

    /// Lays an overlay on the nearest folder that exists, makes the folders below it, and returns the path to write.
    fn make_private(&self, path: &str) -> PathBuf {
        let path = Path::new(path);
        assert!(path.is_absolute(), "{} is not absolute", path.display());
        let existing = path.ancestors().skip(1).find(|folder| folder.is_dir()).unwrap();
        let folder = existing.canonicalize().unwrap();
        assert!(
            folder != Path::new("/"),
            "{} must lie under a top-level folder that exists",
            path.display()
        );
        let mut private = self.private.lock().unwrap();
        if !private.iter().any(|private| folder.starts_with(private)) {
            let layer = format!("/run/private/overlay-{}", private.len());
            for part in ["upper", "work"] {
                fs::create_dir_all(format!("{layer}/{part}")).unwrap();
            }
            let options = format!(
                "lowerdir={},upperdir={layer}/upper,workdir={layer}/work",
                folder.display()
            );
            Outcome::of(
                Command::new("mount").args(["-t", "overlay", "node", "-o", &options]).arg(&folder),
            )
            .expect(0);
            private.push(folder.clone());
        }
        let path = folder.join(path.strip_prefix(existing).unwrap());
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }
}

pub(super) fn write_executable(path: &Path, content: &[u8]) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    // What is there may be a link, and its target is not ours to overwrite.
    let _ = fs::remove_file(path);
    fs::write(path, content).unwrap_or_else(|error| panic!("write {}: {error}", path.display()));
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}
