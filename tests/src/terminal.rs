//! A command on a pseudo-terminal, as a person would run it.

use std::{
    fs::File,
    io::{Read, Write},
    process::{Child, Command},
    sync::{Arc, Mutex},
    thread::{self, JoinHandle},
};

use rustix::{
    pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt},
    termios::{Winsize, tcsetwinsize},
};

use crate::wait::{PATIENCE, poll};

pub struct Terminal {
    child: Child,
    keyboard: File,
    written: Arc<Mutex<Vec<u8>>>,
    reader: JoinHandle<()>,
}

impl Terminal {
    /// Starts `command` with all three streams on a colour terminal of 100 columns.
    pub fn run(mut command: Command) -> Terminal {
        let ours = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
        grantpt(&ours).and_then(|()| unlockpt(&ours)).unwrap();
        tcsetwinsize(&ours, Winsize { ws_row: 40, ws_col: 100, ws_xpixel: 0, ws_ypixel: 0 })
            .unwrap();
        let path = ptsname(&ours, Vec::new()).unwrap().into_string().unwrap();
        let theirs = || File::options().read(true).write(true).open(&path).unwrap();
        command.env("TERM", "xterm").env_remove("NO_COLOR").env_remove("CLICOLOR");
        let child = command.stdin(theirs()).stdout(theirs()).stderr(theirs()).spawn().unwrap();
        // Reading ends only when every handle on the other side is closed.
        drop(command);
        let (keyboard, written) = (File::from(ours), Arc::<Mutex<Vec<u8>>>::default());
        let (mut screen, record) = (keyboard.try_clone().unwrap(), written.clone());
        let reader = thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(size @ 1..) = screen.read(&mut buffer) {
                record.lock().unwrap().extend(&buffer[..size]);
            }
        });
        Terminal { child, keyboard, written, reader }
    }

    #[track_caller]
    pub fn await_text(&self, text: &str) {
        let shown = || String::from_utf8_lossy(&self.written.lock().unwrap()).into_owned();
        let found = poll(PATIENCE, || shown().contains(text));
        assert!(found.is_some(), "the terminal never showed {text:?}:\n{:?}", shown());
    }

    pub fn type_in(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }

    /// Waits for the exit code, and gives all that was written, escape sequences included.
    pub fn finish(mut self) -> (i32, String) {
        let code = self.child.wait().unwrap().code().unwrap();
        self.reader.join().unwrap();
        (code, String::from_utf8_lossy(&self.written.lock().unwrap()).into_owned())
    }
}
