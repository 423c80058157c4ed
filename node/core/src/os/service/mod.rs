//! The user's unit, with which systemd, launchd or the task scheduler keeps `serve` running.

mod scheduler;

use std::{
    collections::BTreeMap,
    env, fs,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

pub use self::scheduler::supervise;
use super::{Shell, files, own_program::service_path, quote, relatives, text_file};
use crate::error::{At, HomeError, Result};

/// The line by which we know a unit that is ours to replace or remove.
const MARK: &str = "Written by `hnode setup service`, which replaces this file.";
const LABEL: &str = "hnode.serve";
/// More than any unit holds, with the longest PATH.
const MAX_UNIT_BYTES: u64 = 1 << 20;
/// What a unit takes from the present environment. A manager's own PATH would hold neither the agent
/// clients nor Node.js, and the others lead to the network. A proxy's address may have a password in
/// it, so only the owner can read a unit.
const VARIABLES: &str = "PATH SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS https_proxy HTTPS_PROXY \
                         http_proxy HTTP_PROXY all_proxy ALL_PROXY no_proxy NO_PROXY";

/// A service manager.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
pub enum Manager {
    /// Linux
    Systemd,
    /// macOS
    Launchd,
    /// Windows
    Schtasks,
}

/// What a unit runs.
#[derive(Serialize, Deserialize)]
struct Service {
    program: String,
    arguments: Vec<String>,
    dir: String,
    variables: BTreeMap<String, String>,
    log: String,
}

impl Manager {
    pub const NATIVE: Self = if cfg!(windows) {
        Self::Schtasks
    } else if cfg!(target_os = "macos") {
        Self::Launchd
    } else {
        Self::Systemd
    };

    /// Writes the unit that runs `argv` in `dir`, and returns its path.
    pub fn install(self, argv: &[String], dir: &Path, log: &Path) -> Result<PathBuf> {
        let service = Service::new(argv, dir, log).ok_or(HomeError::UnitText)?;
        let path = self.ours()?;
        files::folder(path.parent().unwrap_or(&path))?;
        let unit = match self {
            Self::Systemd => service.for_systemd().into_bytes(),
            Self::Launchd => service.for_launchd().into_bytes(),
            Self::Schtasks => {
                let account = relatives::account().ok_or(HomeError::NoPlaceForUnit)?;
                let beside = path.with_file_name(scheduler::SERVICE);
                files::write(&beside, &serde_json::to_vec_pretty(&service)?)?;
                scheduler::task(&service.program, &beside, &account)
            }
        };
        files::write(&path, &unit).map(|()| path)
    }

    /// Deletes the unit, and returns the path that it had.
    pub fn remove(self) -> Result<Option<PathBuf>> {
        let path = self.ours()?;
        if self == Self::Schtasks {
            files::remove(&path.with_file_name(scheduler::SERVICE))?;
        }
        path.exists().then(|| fs::remove_file(&path).at(&path).map(|()| path)).transpose()
    }

    /// The command that starts the unit now and at each login.
    pub fn start(self, unit: &Path) -> String {
        let unit = quote(unit.display());
        match self {
            Self::Systemd => "systemctl --user daemon-reload && systemctl --user enable hnode && systemctl --user restart hnode".into(),
            Self::Launchd => format!("{}; launchctl bootstrap gui/$(id -u) {unit}", self.stop()),
            Self::Schtasks => {
                Shell::PowerShell.then(&schtasks(&format!("/Create /F /XML {unit}")), &schtasks("/Run"))
            }
        }
    }

    /// The command that stops it for good.
    pub fn stop(self) -> String {
        match self {
            Self::Systemd => "systemctl --user stop hnode; systemctl --user disable hnode".into(),
            Self::Launchd => format!("launchctl bootout gui/$(id -u)/{LABEL}"),
            Self::Schtasks => format!("{}; {}", schtasks("/End"), schtasks("/Delete /F")),
        }
    }

    /// Where the unit goes, unless the user has put a file of their own there.
    fn ours(self) -> Result<PathBuf> {
        let path = match self {
            Self::Systemd => {
                dirs::config_dir().map(|config| config.join("systemd/user/hnode.service"))
            }
            Self::Launchd => {
                env::home_dir().map(|home| home.join(format!("Library/LaunchAgents/{LABEL}.plist")))
            }
            Self::Schtasks => env::home_dir()
                .map(|home| home.join("AppData").join("Local").join("hnode-task").join("task.xml")),
        };
        let path = path.ok_or(HomeError::NoPlaceForUnit)?;
        if path.exists() && !text_file::read(&path, MAX_UNIT_BYTES)?.contains(MARK) {
            return Err(HomeError::ForeignUnit(path).into());
        }
        Ok(path)
    }
}

impl Service {
    /// `None` if a unit could not hold some of this.
    fn new(argv: &[String], dir: &Path, log: &Path) -> Option<Self> {
        let set =
            |name: &str| Some((name.into(), env::var_os(name)?.to_string_lossy().trim().into()));
        let search = service_path(Path::new(argv.first()?)).map(|path| ("PATH".into(), path));
        let variables: BTreeMap<_, _> =
            VARIABLES.split_whitespace().filter_map(set).chain(search).collect();
        let [dir, log] = [dir, log].map(|path| path.display().to_string());
        let plain = |text: &String| !text.contains(|c: char| c.is_control() || c == '\u{fffd}');
        let fits = argv.iter().chain(variables.values()).chain([&dir, &log]).all(plain);
        let (program, arguments) = argv.split_first().filter(|_| fits)?;
        Some(Self { program: program.clone(), arguments: arguments.into(), dir, variables, log })
    }

    fn argv(&self) -> impl Iterator<Item = &str> {
        [&self.program].into_iter().chain(&self.arguments).map(String::as_str)
    }

    /// See systemd.syntax(7) and systemd.service(5): `%` is expanded everywhere, `$` in arguments.
    fn for_systemd(&self) -> String {
        let quote = |text: &str| format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\""));
        // The prefix `:` turns the expansion of `$` off.
        let (command, dir) = (self.argv().map(quote).collect::<Vec<_>>().join(" "), &self.dir);
        let variables =
            self.variables.iter().map(|(name, value)| quote(&format!("{name}={value}")));
        let variables = variables.collect::<Vec<_>>().join(" ");
        let unit = format!(
            "# {MARK}
[Unit]
Description=hnode: deliveries and live calls

[Service]
ExecStart=:{command}
WorkingDirectory={dir}/.
Environment={variables}
Restart=on-failure
RestartSec=5
KillMode=mixed

[Install]
WantedBy=default.target
"
        );
        unit.replace('%', "%%")
    }

    /// See launchd.plist(5). `ExitTimeOut` leaves `serve` the time to end what its calls have started.
    fn for_launchd(&self) -> String {
        let string = |text: &str| format!("<string>{}</string>", xml(text));
        let argv: String = self.argv().map(string).collect();
        let variable = |(name, value): (_, &String)| format!("<key>{name}</key>{}", string(value));
        let variables: String = self.variables.iter().map(variable).collect();
        let [label, dir, log] = [LABEL, &self.dir, &self.log].map(string);
        format!(
            r#"<?xml version="1.0" encoding="UTF-8"?>
<!-- {MARK} -->
<plist version="1.0">
<dict>
  <key>Label</key>{label}
  <key>ProgramArguments</key><array>{argv}</array>
  <key>WorkingDirectory</key>{dir}
  <key>EnvironmentVariables</key><dict>{variables}</dict>
  <key>StandardErrorPath</key>{log}
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
  <key>ExitTimeOut</key><integer>20</integer>
</dict>
</plist>
"#
        )
    }
}

fn schtasks(verb: &str) -> String {
    format!("schtasks {verb} /TN {}", quote(scheduler::name()))
}

fn xml(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
