//! The user unit with which systemd or launchd keeps `serve` running.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use super::{files, quote, text_file};
use crate::error::{At, HomeError, Result};

/// The line by which we know a unit that is ours to replace or remove.
const MARK: &str = "Written by `hnode setup service`, which replaces this file.";
const LABEL: &str = "hnode.serve";

/// A service manager.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
pub enum Manager {
    /// Linux
    Systemd,
    /// macOS
    Launchd,
}

impl Manager {
    pub const NATIVE: Self = if cfg!(target_os = "macos") { Self::Launchd } else { Self::Systemd };

    /// Writes the unit that runs `argv` in `dir`, and returns its path.
    pub fn install(self, argv: &[String], dir: &Path, log: &Path) -> Result<PathBuf> {
        // A manager's own PATH would hold neither the agent clients nor Node.js.
        let search = env::var("PATH").unwrap_or_else(|_| "/usr/bin:/bin".into());
        let [dir, log] = [dir, log].map(|path| path.display().to_string());
        let plain = |text: &String| !text.contains(|c: char| c.is_control() || c == '\u{fffd}');
        if !argv.iter().chain([&search, &dir, &log]).all(plain) {
            return Err(HomeError::UnitText.into());
        }
        let unit = match self {
            Self::Systemd => systemd(argv, &dir, &search),
            Self::Launchd => launchd(argv, &dir, &search, &log),
        };
        let path = self.ours()?;
        files::folder(path.parent().unwrap_or(&path))?;
        files::write(&path, unit.as_bytes()).map(|()| path)
    }

    /// Deletes the unit, and returns the path that it had.
    pub fn remove(self) -> Result<Option<PathBuf>> {
        let path = Some(self.ours()?).filter(|path| path.exists());
        path.map(|path| fs::remove_file(&path).at(&path).map(|()| path)).transpose()
    }

    /// The command that starts the unit now and at each login.
    pub fn start(self, unit: &Path) -> String {
        match self {
            Self::Systemd => "systemctl --user daemon-reload && systemctl --user enable hnode && systemctl --user restart hnode".into(),
            Self::Launchd => {
                format!("{}; launchctl bootstrap gui/$(id -u) {}", self.stop(), quote(unit.display()))
            }
        }
    }

    /// The command that stops it for good.
    pub fn stop(self) -> String {
        match self {
            Self::Systemd => "systemctl --user stop hnode; systemctl --user disable hnode".into(),
            Self::Launchd => format!("launchctl bootout gui/$(id -u)/{LABEL}"),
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
        };
        let path = path.ok_or(HomeError::NoPlaceForUnit)?;
        if path.exists() && !text_file::read(&path, 1 << 20)?.contains(MARK) {
            return Err(HomeError::ForeignUnit(path).into());
        }
        Ok(path)
    }
}

/// See systemd.syntax(7) and systemd.service(5): `%` is expanded everywhere, `$` in arguments.
fn systemd(argv: &[String], dir: &str, search: &str) -> String {
    let quote = |text: &str| format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\""));
    // The prefix `:` turns the expansion of `$` off.
    let command = argv.iter().map(|word| quote(word)).collect::<Vec<_>>().join(" ");
    let search = quote(&format!("PATH={search}"));
    let unit = format!(
        "# {MARK}
[Unit]
Description=hnode: deliveries and live calls

[Service]
ExecStart=:{command}
WorkingDirectory={dir}/.
Environment={search}
Restart=on-failure
RestartSec=5
KillMode=mixed

[Install]
WantedBy=default.target
"
    );
    unit.replace('%', "%%")
}

fn launchd(argv: &[String], dir: &str, search: &str, log: &str) -> String {
    let string = |text: &str| {
        let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        format!("<string>{text}</string>")
    };
    let argv: String = argv.iter().map(|word| string(word)).collect();
    let [label, dir, search, log] = [LABEL, dir, search, log].map(string);
    format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
<!-- {MARK} -->
<plist version="1.0">
<dict>
  <key>Label</key>{label}
  <key>ProgramArguments</key><array>{argv}</array>
  <key>WorkingDirectory</key>{dir}
  <key>EnvironmentVariables</key><dict><key>PATH</key>{search}</dict>
  <key>StandardErrorPath</key>{log}
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
</dict>
</plist>
"#
    )
}
