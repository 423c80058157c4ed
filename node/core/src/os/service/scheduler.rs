//! The task with which Windows keeps `serve` running.
//!
//! A task can set no variable, keeps no log, shows a window, and is not started again when its
//! program fails. So it runs [`supervise`] in a console that has no window, and that does the rest.

use std::{fs::File, io::Write, path::Path, process::Stdio, time::Duration};

use super::{MARK, MAX_UNIT_BYTES, Service, xml};
use crate::{
    error::{At, Result},
    os::{blocking, command, process::Tree, relatives, text_file},
};

/// The file beside the task's that holds the [`Service`].
pub(super) const SERVICE: &str = "serve.json";
/// As in the systemd unit.
const PAUSE: Duration = Duration::from_secs(5);

/// Runs the service in `file` until it succeeds, or until the scheduler ends our console.
pub async fn supervise(file: &Path) -> Result<()> {
    let (orphaned, file) = (relatives::orphaned(), file.to_owned());
    let read = blocking::run(move || {
        let service: Service = serde_json::from_str(&text_file::read(&file, MAX_UNIT_BYTES)?)?;
        let log = File::options().create(true).append(true).open(&service.log).at(&service.log)?;
        Ok((service, log))
    });
    let (service, mut log) = read.await?;
    let restarting = async {
        while let Err(why) = run(&service, &log).await {
            let _ = writeln!(log, "serve has ended, and will be started again: {why}");
            tokio::time::sleep(PAUSE).await;
        }
    };
    tokio::select! { () = orphaned => {}, () = restarting => {} }
    Ok(())
}

async fn run(service: &Service, log: &File) -> std::io::Result<()> {
    let mut serve = command(&service.program);
    serve.args(&service.arguments).current_dir(&service.dir).envs(service.variables.clone());
    serve.stdin(Stdio::null()).stdout(Stdio::null()).stderr(log.try_clone()?);
    match Tree::start(serve.into())?.wait().await? {
        status if status.success() => Ok(()),
        status => Err(std::io::Error::other(status.to_string())),
    }
}

/// Tasks of all users share one folder.
pub(super) fn name() -> String {
    format!("hnode-{}", std::env::var("USERNAME").unwrap_or_default())
}

/// The task's definition, in the UTF-16 that `schtasks` reads.
///
/// A trigger that names its own account needs no administrator. By default a task would have a low
/// priority, and end after three days or when the machine is unplugged.
pub(super) fn task(program: &str, service: &Path, account: &str) -> Vec<u8> {
    // No path on Windows holds a quote.
    let line = format!(r#"--headless "{program}" setup service --run "{}""#, service.display());
    let [line, account] = [&line, account].map(xml);
    let task = format!(
        r#"<?xml version="1.0" encoding="UTF-16"?>
<Task version="1.2" xmlns="http://schemas.microsoft.com/windows/2004/02/mit/task">
  <RegistrationInfo><Description>{MARK}</Description></RegistrationInfo>
  <Triggers><LogonTrigger><UserId>{account}</UserId></LogonTrigger></Triggers>
  <Principals>
    <Principal id="Owner">
      <UserId>{account}</UserId>
      <LogonType>InteractiveToken</LogonType>
      <RunLevel>LeastPrivilege</RunLevel>
    </Principal>
  </Principals>
  <Settings>
    <MultipleInstancesPolicy>StopExisting</MultipleInstancesPolicy>
    <DisallowStartIfOnBatteries>false</DisallowStartIfOnBatteries>
    <StopIfGoingOnBatteries>false</StopIfGoingOnBatteries>
    <ExecutionTimeLimit>PT0S</ExecutionTimeLimit>
    <Priority>4</Priority>
  </Settings>
  <Actions Context="Owner">
    <Exec>
      <Command>%SystemRoot%\System32\conhost.exe</Command>
      <Arguments>{line}</Arguments>
    </Exec>
  </Actions>
</Task>
"#
    );
    format!("\u{feff}{task}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}
