//! Running the binary.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::TcpStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use tempfile::NamedTempFile;

use super::eventually;

/// This checkout's, unless `TEST_BINARY` names another release's.
pub fn binary() -> String {
    std::env::var("TEST_BINARY").unwrap_or(env!("CARGO_BIN_EXE_nextact").into())
}

pub fn nextact() -> Command {
    let mut command = program(&binary());
    command.env_clear().stdin(Stdio::null());
    command
}

/// The embedded broker's sockets would be inherited, and so stay open after it has closed them.
#[allow(unsafe_code)]
pub fn program(name: &str) -> Command {
    let mut command = Command::new(name);
    // SAFETY: the call is a plain system call, which is safe between fork and exec.
    unsafe {
        command.pre_exec(|| {
            libc::close_range(3, u32::MAX, libc::CLOSE_RANGE_CLOEXEC as i32);
            Ok(())
        })
    };
    command
}

/// Standard output of a command that must succeed.
#[track_caller]
pub fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(
        output.status.success(),
        "{command:?} failed with {}: {}",
        output.status,
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}

/// Standard error of a command that must fail, and not by crashing.
#[track_caller]
pub fn failure_of(command: &mut Command) -> String {
    Process::spawn(command).failure()
}

/// The status and body of the response to a `GET`.
pub fn request(address: &str, path: &str, header: &str) -> std::io::Result<(u16, String)> {
    let (mut connection, mut response) = (TcpStream::connect(address)?, String::new());
    connection.set_read_timeout(Some(Duration::from_secs(60)))?;
    connection.write_all(format!("GET {path} HTTP/1.0\r\n{header}\r\n\r\n").as_bytes())?;
    connection.read_to_string(&mut response)?;
    let (head, body) = response.split_once("\r\n\r\n").ok_or(std::io::ErrorKind::UnexpectedEof)?;
    Ok((head[9..12].parse().unwrap(), body.to_owned()))
}

/// A process that is killed when it is dropped.
pub struct Process {
    child: Child,
    log: NamedTempFile,
}

impl Process {
    pub fn spawn(command: &mut Command) -> Self {
        let log = NamedTempFile::new().unwrap();
        let appending = || File::options().append(true).open(&log).unwrap();
        Self { child: command.stdout(appending()).stderr(appending()).spawn().unwrap(), log }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Both output streams so far.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap()).into_owned()
    }

    /// Waits for a line that holds `text`, and returns it.
    #[track_caller]
    pub fn line_with(&self, text: &str) -> String {
        eventually(|| {
            let log = self.log();
            let mut lines = log.split_inclusive('\n').filter(|line| line.ends_with('\n'));
            lines
                .find(|line| line.contains(text))
                .map(|line| line.trim().to_owned())
                .ok_or(format!("no {text:?} in\n{log}"))
        })
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn has_ended(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().unwrap()
    }

    #[track_caller]
    fn wait(&mut self) -> ExitStatus {
        eventually(|| {
            self.has_ended().ok_or_else(|| format!("it is still running:\n{}", self.log()))
        })
    }

    #[track_caller]
    pub fn stop(mut self) -> String {
        self.signal(Signal::TERM);
        assert!(self.wait().success(), "{}", self.log());
        self.log()
    }

    #[track_caller]
    pub fn failure(mut self) -> String {
        assert_eq!(self.wait().code(), Some(1), "{}", self.log());
        self.log()
    }

    pub fn address(&self) -> String {
        self.line_with(" on http://").rsplit("http://").next().unwrap().to_owned()
    }

    /// The status and body of a response.
    pub fn get(&self, path: &str) -> (u16, String) {
        self.get_with(path, "Host: localhost")
    }

    pub fn try_json(&self, path: &str) -> Result<serde_json::Value, String> {
        match self.get(path) {
            (200, body) => Ok(serde_json::from_str(&body).unwrap()),
            (status, body) => Err(format!("{path}: {status} {body}")),
        }
    }

    #[track_caller]
    pub fn json(&self, path: &str) -> serde_json::Value {
        eventually(|| self.try_json(path))
    }

    pub fn get_with(&self, path: &str, header: &str) -> (u16, String) {
        request(&self.address(), path, header)
            .unwrap_or_else(|error| panic!("{error}:\n{}", self.log()))
    }

    pub fn metric(&self, name: &str) -> f64 {
        let (_, metrics) = self.get("/metrics");
        let value = metrics.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' '));
        value.map_or(0.0, |value| value.parse().unwrap())
    }

    #[track_caller]
    pub fn ready(self) -> Self {
        eventually(|| match self.get("/readyz") {
            (200, _) => Ok(()),
            (_, waiting) => Err(format!("{waiting}{}", self.log())),
        });
        self
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
        if std::thread::panicking() {
            let log = self.log();
            eprintln!(
                "--- process {}\n{}",
                self.id(),
                &log[log.ceil_char_boundary(log.len().saturating_sub(8_000))..]
            );
        }
    }
}
