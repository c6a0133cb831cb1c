//! Container images, built without a registry.

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
    path::Path,
    process::Command,
};

use serde_json::json;
use sha2::{Digest, Sha256};

use super::RealNode;
use crate::{
    Outcome,
    binaries::{Releases, on_path},
};

impl RealNode {
    /// Loads an image archive in Docker's or the OCI's format.
    pub fn import_image(&self, archive: &Path) {
        Outcome::of(
            Command::new("ctr").args(["--namespace", "k8s.io", "images", "import"]).arg(archive),
        )
        .expect(0);
    }

    /// Builds and loads an image of busybox and `files`, which are all made executable.
    pub fn image(&self, name: &str, files: &[(&str, &[u8])]) {
        let folder = tempfile::tempdir_in(self.sandbox().folder()).unwrap();
        let (folder, root) = (folder.path(), folder.path().join("root"));
        for made in ["bin", "tmp"] {
            fs::create_dir_all(root.join(made)).unwrap();
        }
        fs::set_permissions(root.join("tmp"), fs::Permissions::from_mode(0o1777)).unwrap();
        fs::copy(on_path("busybox").unwrap(), root.join("bin/busybox")).unwrap();
        let applets = Outcome::of(Command::new("busybox").arg("--list")).expect(0).stdout;
        for applet in applets.lines().filter(|applet| *applet != "busybox") {
            symlink("busybox", root.join("bin").join(applet)).unwrap();
        }
        for (path, content) in files {
            super::host::write_executable(&root.join(path.trim_start_matches('/')), content);
        }

        let tar = |args: &[&str]| {
            Outcome::of(Command::new("tar").current_dir(folder).args(args)).expect(0)
        };
        tar(&["-cf", "layer.tar", "-C", "root", "."]);
        let layer = Sha256::digest(fs::read(folder.join("layer.tar")).unwrap());
        let config = json!({
            "os": "linux",
            "architecture": Releases::architecture(),
            "rootfs": {"type": "layers", "diff_ids": [format!("sha256:{layer:x}")]},
            "config": {
                "Env": ["PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"],
                // Process 1 ignores SIGTERM unless it has a handler.
                "Cmd": ["sh", "-c", "trap 'exit 0' TERM; while :; do sleep 3600 & wait; done"],
            },
        });
        let manifest =
            json!([{"RepoTags": [name], "Config": "config.json", "Layers": ["layer.tar"]}]);
        fs::write(folder.join("config.json"), config.to_string()).unwrap();
        fs::write(folder.join("manifest.json"), manifest.to_string()).unwrap();
        tar(&["-cf", "image.tar", "manifest.json", "config.json", "layer.tar"]);
        self.import_image(&folder.join("image.tar"));
    }
}
