//! What systemd, or whatever else runs this process, gives it and must be told.

use std::io::{self, Write};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{env, fs, process};

use listenfd::ListenFd;
use sd_notify::NotifyState;

use crate::ServerError;

/// Returns the sockets of a systemd socket unit.
pub(super) fn passed_sockets() -> io::Result<Vec<TcpListener>> {
    let mut passed = ListenFd::from_env();
    (0..passed.len()).filter_map(|index| passed.take_tcp_listener(index).transpose()).collect()
}

/// Fails if the end of this process would end the new one too.
pub(super) fn check_process_may_end() -> Result<(), &'static str> {
    if process::id() == 1 {
        return Err("this process is PID 1, so its container would end with it; \
                    start a new container instead");
    }
    let is_main_process = env::var("SYSTEMD_EXEC_PID") == Ok(process::id().to_string());
    if is_main_process && env::var_os("NOTIFY_SOCKET").is_none() {
        return Err("systemd would stop the service when this process ends; \
                    give the unit Type=notify, and restart it once");
    }
    Ok(())
}

/// Says which process serves now. Only the process that served until now calls it, since systemd
/// listens to no other.
pub(super) fn announce(pid: u32, pid_file: Option<&Path>) -> Result<(), ServerError> {
    let state = if pid == process::id() { NotifyState::Ready } else { NotifyState::MainPid(pid) };
    if let Err(error) = sd_notify::notify(false, &[state]) {
        tracing::warn!(%error, "cannot tell systemd which process serves");
    }
    let Some(path) = pid_file else { return Ok(()) };
    write_pid(pid, path)
        .map_err(|cause| ServerError::part("pid file", &path.to_string_lossy(), cause))
}

/// Replaces the file by a rename, so that no reader finds it empty.
fn write_pid(pid: u32, path: &Path) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    let mut file = tempfile::Builder::new()
        .permissions(fs::Permissions::from_mode(0o640))
        .tempfile_in(folder)?;
    writeln!(file, "{pid}")?;
    Ok(file.persist(path).map(drop)?)
}

/// Removes the file, unless it names another process by now.
pub(super) fn remove_pid_file(path: &Path) {
    if fs::read_to_string(path).is_ok_and(|text| text.trim() == process::id().to_string()) {
        _ = fs::remove_file(path);
    }
}

/// Returns the path by which this program was started.
///
/// `current_exe` has followed every link, and an operator may install a version by changing one.
pub(super) fn program_path() -> io::Result<PathBuf> {
    let (running, called) =
        (env::current_exe()?, PathBuf::from(env::args_os().next().unwrap_or_default()));
    let folders = match called.components().count() {
        1 => env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect(),
        _ => vec![PathBuf::new()],
    };
    let mut candidates = folders.into_iter().map(|folder| folder.join(&called));
    let found = candidates.find(|path| path.canonicalize().is_ok_and(|real| real == running));
    std::path::absolute(found.unwrap_or(running))
}
