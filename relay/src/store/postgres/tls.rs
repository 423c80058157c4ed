//! libpq's TLS settings, from the URL, the environment and `~/.postgresql`.
//!
//! See "SSL Support" and "Parameter Key Words" in PostgreSQL's manual. Unlike there, `require`
//! verifies, and a file that was named must exist.

use std::collections::HashMap;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{env, fs};

use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, CertificateRevocationListDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::version::{TLS12, TLS13};
use rustls::{ClientConfig, SupportedProtocolVersion};
use tokio_postgres::Config;
use tokio_postgres::config::{ChannelBinding, SslMode, SslNegotiation};
use tokio_postgres_rustls::MakeRustlsConnect;
use zeroize::Zeroizing;

use super::verifier::{Verifier, public_key};

type Result<T> = std::result::Result<T, String>;

const VERSIONS: [&str; 4] = ["TLSv1", "TLSv1.1", "TLSv1.2", "TLSv1.3"];

/// Each setting, the variable that stands in for it, and its values if they are few.
const SETTINGS: [(&str, &str, &[&str]); 15] = [
    (
        "sslmode",
        "PGSSLMODE",
        &["disable", "allow", "prefer", "require", "verify-ca", "verify-full"],
    ),
    ("sslrootcert", "PGSSLROOTCERT", &[]),
    ("sslcrl", "PGSSLCRL", &[]),
    ("sslcrldir", "PGSSLCRLDIR", &[]),
    ("sslcert", "PGSSLCERT", &[]),
    ("sslkey", "PGSSLKEY", &[]),
    ("sslcertmode", "PGSSLCERTMODE", &["disable", "allow"]),
    ("sslsni", "PGSSLSNI", &["0", "1"]),
    ("sslnegotiation", "PGSSLNEGOTIATION", &["postgres", "direct"]),
    ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION", &VERSIONS),
    ("ssl_max_protocol_version", "PGSSLMAXPROTOCOLVERSION", &VERSIONS),
    ("channel_binding", "PGCHANNELBINDING", &["disable", "prefer", "require"]),
    // These three ask for nothing: no server compresses, and an encrypted key is refused by itself.
    ("gssencmode", "PGGSSENCMODE", &["disable", "prefer"]),
    ("sslcompression", "PGSSLCOMPRESSION", &[]),
    ("sslpassword", "", &[]),
];

/// A pair of a URL's query under its present name, if it is one of these settings.
pub(super) fn setting(key: &str, value: &str) -> Option<(&'static str, String)> {
    match (key, value) {
        ("ssl", "true") | ("requiressl", "1") => Some(("sslmode", "require".into())),
        ("requiressl", "0") => Some(("sslmode", "prefer".into())),
        _ => {
            SETTINGS.iter().find(|(name, ..)| *name == key).map(|(name, ..)| (*name, value.into()))
        }
    }
}

/// What `sslmode` asks for.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Mode {
    Disable,
    Allow,
    Prefer,
    VerifyCa,
    VerifyFull,
}

impl Mode {
    /// The kinds of connection to try with one server, in order.
    pub fn attempts(self) -> &'static [SslMode] {
        match self {
            Mode::Disable => &[SslMode::Disable],
            Mode::Allow => &[SslMode::Disable, SslMode::Require],
            Mode::Prefer => &[SslMode::Prefer, SslMode::Disable],
            Mode::VerifyCa | Mode::VerifyFull => &[SslMode::Require],
        }
    }
}

pub(super) struct Tls {
    pub mode: Mode,
    settings: HashMap<&'static str, String>,
}

impl Tls {
    /// Completes a URL's `settings` from the environment, and gives `config` those that are its own.
    pub fn new(mut settings: HashMap<&'static str, String>, config: &mut Config) -> Result<Tls> {
        for (name, variable, values) in SETTINGS {
            let value = settings.remove(name).or_else(|| env::var(variable).ok());
            let Some(value) = value.filter(|value| !value.is_empty()) else { continue };
            let known = values.iter().find(|known| known.eq_ignore_ascii_case(&value));
            if known.is_none() && !values.is_empty() {
                return Err(format!("{name} (or {variable}) must be one of {}", values.join(", ")));
            }
            settings.insert(name, known.map_or(value, |known| known.to_string()));
        }
        let get = |name| settings.get(name).map(String::as_str);
        let system = get("sslrootcert") == Some("system");
        let mode = match get("sslmode").unwrap_or(if system { "verify-full" } else { "prefer" }) {
            "disable" => Mode::Disable,
            "allow" => Mode::Allow,
            "prefer" => Mode::Prefer,
            "verify-ca" => Mode::VerifyCa,
            _ => Mode::VerifyFull,
        };
        let direct = get("sslnegotiation") == Some("direct");
        if (system || direct) && mode < Mode::VerifyCa {
            let setting = if system { "sslrootcert=system" } else { "sslnegotiation=direct" };
            return Err(format!("{setting} needs sslmode=verify-full"));
        }
        config.ssl_negotiation(if direct {
            SslNegotiation::Direct
        } else {
            SslNegotiation::Postgres
        });
        config.channel_binding(match get("channel_binding") {
            Some("disable") => ChannelBinding::Disable,
            Some("require") => ChannelBinding::Require,
            _ => ChannelBinding::Prefer,
        });
        Ok(Tls { mode, settings })
    }

    /// Reads the files that the settings name.
    pub fn client(&self) -> Result<MakeRustlsConnect> {
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let builder = ClientConfig::builder_with_provider(provider.clone())
            .with_protocol_versions(&self.versions())
            .map_err(|_| "ssl_max_protocol_version must be TLSv1.2 or more, and no less than the minimum")?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(self.verifier(&provider)?));
        let mut config = match self.identity(&provider)? {
            Some(key) => builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(key))),
            None => builder.with_no_client_auth(),
        };
        config.enable_sni = self.get("sslsni") != Some("0");
        config.alpn_protocols = vec![b"postgresql".into()];
        Ok(MakeRustlsConnect::new(config))
    }

    fn versions(&self) -> Vec<&'static SupportedProtocolVersion> {
        let allowed = self.get("ssl_min_protocol_version").unwrap_or("TLSv1.2")
            ..=self.get("ssl_max_protocol_version").unwrap_or("TLSv1.3");
        let all = [("TLSv1.3", &TLS13), ("TLSv1.2", &TLS12)].into_iter();
        all.filter(|(name, _)| allowed.contains(name)).map(|(_, version)| version).collect()
    }

    fn verifier(&self, provider: &Arc<CryptoProvider>) -> Result<Verifier> {
        let file = self.file("sslrootcert", "root.crt").filter(|path| path != Path::new("system"));
        let roots = match &file {
            Some(path) => pem("sslrootcert", path)?,
            None if self.mode < Mode::VerifyCa => return Ok(Verifier::of_nothing(provider)),
            None => rustls_native_certs::load_native_certs().certs,
        };
        // Anybody can get a certificate from a public authority, so there only the name means anything.
        let checks_name = self.mode == Mode::VerifyFull || file.is_none();
        Verifier::new(provider, roots, self.revocations()?, checks_name)
    }

    fn revocations(&self) -> Result<Vec<CertificateRevocationListDer<'static>>> {
        let mut files = Vec::from_iter(self.file("sslcrl", "root.crl").map(|it| ("sslcrl", it)));
        if let Some(folder) = self.get("sslcrldir").map(Path::new) {
            // `openssl rehash` names a list HASH.r0, HASH.r1 and so on.
            let is_list = |path: &PathBuf| {
                let number = path.extension().and_then(|it| it.to_str()?.strip_prefix('r'));
                number.is_some_and(|number| number.parse::<u32>().is_ok())
            };
            let entries = folder.read_dir().map_err(at("sslcrldir", folder))?.flatten();
            let lists: Vec<_> = entries.map(|entry| entry.path()).filter(is_list).collect();
            if lists.is_empty() {
                return Err(at("sslcrldir", folder)(
                    "it holds no list; run `openssl rehash` on it",
                ));
            }
            files.extend(lists.into_iter().map(|path| ("sslcrldir", path)));
        }
        let lists = files.iter().map(|(name, path)| pem(name, path));
        Ok(lists.collect::<Result<Vec<_>>>()?.concat())
    }

    /// Our own certificate and its key, if there is one.
    fn identity(&self, provider: &CryptoProvider) -> Result<Option<CertifiedKey>> {
        let wanted = |_: &PathBuf| self.get("sslcertmode") != Some("disable");
        let Some(path) = self.file("sslcert", "postgresql.crt").filter(wanted) else {
            return Ok(None);
        };
        let chain: Vec<CertificateDer> = pem("sslcert", &path)?;
        let path = self
            .file("sslkey", "postgresql.key")
            .ok_or("sslcert needs sslkey, the file of its key")?;
        let bytes = Zeroizing::new(fs::read(&path).map_err(at("sslkey", &path))?);
        #[cfg(unix)]
        {
            use std::os::unix::fs::MetadataExt;
            let about = path.metadata().map_err(at("sslkey", &path))?;
            if about.mode() & if about.uid() == 0 { 0o037 } else { 0o077 } != 0 {
                return Err(at("sslkey", &path)(
                    "others can use it; give it mode 600, or 640 if root owns it",
                ));
            }
        }
        let key = PrivateKeyDer::from_pem_slice(&bytes).ok();
        let key = key.or_else(|| Some(PrivateKeyDer::try_from(&bytes[..]).ok()?.clone_key()));
        let key = key.and_then(|key| provider.key_provider.load_private_key(key).ok()).ok_or_else(
            || {
                at("sslkey", &path)(
                    "it holds no key that can be used; `openssl pkey` decrypts an encrypted one",
                )
            },
        )?;
        // rustls would compare them too, but cannot read a certificate of version 1.
        if key.public_key() != chain.first().and_then(|own| public_key(own).ok()) {
            return Err(at("sslkey", &path)("it is not the key of sslcert"));
        }
        Ok(Some(CertifiedKey::new(chain, key)))
    }

    /// Without TLS, no setting has any effect.
    fn get(&self, name: &str) -> Option<&str> {
        self.settings.get(name).map(String::as_str).filter(|_| self.mode != Mode::Disable)
    }

    /// The file that the setting `name` gives, or else the `usual` one if that exists.
    fn file(&self, name: &str, usual: &str) -> Option<PathBuf> {
        let folder = match cfg!(windows) {
            true => env::var_os("APPDATA").map(|data| Path::new(&data).join("postgresql")),
            false => env::home_dir().map(|home| home.join(".postgresql")),
        };
        let usual =
            folder.map(|it| it.join(usual)).filter(|it| self.mode != Mode::Disable && it.exists());
        self.get(name).map(PathBuf::from).or(usual)
    }
}

/// The one or more items in the file of the setting `name`.
fn pem<T: PemObject>(name: &str, path: &Path) -> Result<Vec<T>> {
    let bytes = fs::read(path).map_err(at(name, path))?;
    let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    // The parser's own error may quote a line, and the file may hold a key too.
    let items = T::pem_slice_iter(text).collect::<std::result::Result<Vec<_>, _>>().ok();
    let items = items.filter(|items| !items.is_empty());
    items.ok_or_else(|| at(name, path)("it holds nothing of that kind in PEM form"))
}

fn at<E: Display>(name: &str, path: &Path) -> impl Fn(E) -> String {
    move |error| format!("{name} {}: {error}", path.display())
}
