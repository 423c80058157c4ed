//! The password or the token with which the owner's account is entered.

use std::{
    collections::BTreeMap,
    process::Stdio,
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use data_encoding::BASE64;
use zeroize::Zeroizing;

use super::{
    account::{Account, MailServer, PATIENCE, command, setting},
    status::one_line,
};
use crate::{
    error::{Error, MailError, PASSWORD_VARIABLE, Result},
    os::{blocking, environment},
};

/// How long the secret check waits for a command.
const CHECK_PATIENCE: Duration = Duration::from_secs(5);

/// Tokens are renewed about hourly, so after this long the secret check asks for the token again.
const TOKEN_FRESH: Duration = Duration::from_secs(60);

/// The answers of one command that are remembered. A token stays good for a while after its renewal.
const REMEMBERED: usize = 4;

const PASSWORD: &str = "password_command";
const TOKEN: &str = "token_command";

/// When this process last ran each command, and its latest answers.
type Asked = BTreeMap<String, (Instant, Vec<Secret>)>;

type Secret = Zeroizing<String>;

/// A user and a secret. It has no `Debug`, so it cannot be logged.
pub(super) struct Login {
    pub user: String,
    pub secret: Secret,
    is_token: bool,
}

impl Account {
    /// What the account's commands give, for the secret check, and whether each gave something.
    /// The password's may ask its owner, so a process runs it at most once for this, and goes on
    /// without an answer that is slow.
    pub(crate) fn known_secrets(&self) -> (Vec<Secret>, bool) {
        // Held throughout, so that two threads do not both ask.
        let mut asked = asked();
        let (mut secrets, mut all) = (Vec::new(), true);
        for (name, line, fresh) in [
            (PASSWORD, &self.0.password_command, Duration::MAX),
            (TOKEN, &self.0.token_command, TOKEN_FRESH),
        ] {
            let Some(line) = line else { continue };
            if asked.get(line).is_none_or(|(time, _)| time.elapsed() > fresh) {
                // The caller's thread may be one of a runtime, and so cannot wait for another.
                let ask = || {
                    let runtime =
                        tokio::runtime::Builder::new_current_thread().enable_all().build();
                    runtime.ok()?.block_on(secret_from(name, line, CHECK_PATIENCE)).ok()
                };
                let secret = std::thread::scope(|scope| scope.spawn(ask).join().ok().flatten());
                remember(&mut asked, line, secret);
            }
            let known = asked.get(line).map(|(_, known)| known.clone()).unwrap_or_default();
            all &= !known.is_empty();
            secrets.extend(known);
        }
        (secrets, all)
    }

    /// Nothing where neither a token nor a password is set up.
    pub(super) async fn login(&self) -> Result<Option<Login>> {
        let ask = async |name, line: &str| {
            let secret = secret_from(name, line, PATIENCE).await?;
            let line = line.to_owned();
            let remembered = blocking::run(move || {
                remember(&mut asked(), &line, Some(secret.clone()));
                Ok(secret)
            });
            remembered.await
        };
        let set =
            environment::variables().find(|(name, it)| name == PASSWORD_VARIABLE && !it.is_empty());
        let secret = match (&self.0.token_command, set, &self.0.password_command) {
            (Some(line), ..) => Zeroizing::new(ask(TOKEN, line).await?.trim().to_owned()),
            (None, Some((_, password)), _) => Zeroizing::new(password),
            (None, None, Some(line)) => ask(PASSWORD, line).await?,
            (None, None, None) => return Ok(None),
        };
        let user = match &self.0.user {
            Some(user) => user.trim().to_owned(),
            None => self.sender("")?.email.to_string(),
        };
        Ok(Some(Login { user, secret, is_token: self.0.token_command.is_some() }))
    }
}

impl Login {
    /// The response of XOAUTH2, in base64, if the secret is a token.
    pub fn bearer(&self) -> Option<Secret> {
        let response = format!("user={}\x01auth=Bearer {}\x01\x01", self.user, *self.secret);
        self.is_token.then(|| BASE64.encode(Zeroizing::new(response).as_bytes()).into())
    }

    /// The error for a server that refused this login in the words `why`.
    pub fn refused(&self, server: &MailServer, why: &str) -> Error {
        let (server, why) = (server.to_string(), one_line(&self.hide(why)));
        MailError::Login { server, why, by_token: self.is_token }.into()
    }

    /// A server's words without the secret. Some repeat a command that they do not understand.
    pub fn hide(&self, words: &str) -> String {
        let secret = self.secret.as_str();
        let forms = [
            self.bearer().unwrap_or_default(),
            BASE64.encode(format!("\0{}\0{secret}", self.user).as_bytes()).into(),
            BASE64.encode(secret.as_bytes()).into(),
            secret.replace('\\', r"\\").replace('"', "\\\"").into(),
            self.secret.clone(),
        ];
        let forms = forms.iter().filter(|form| !form.is_empty());
        forms.fold(words.to_owned(), |words, form| words.replace(form.as_str(), "[redacted]"))
    }
}

/// This may wait for as long as the secret check waits for a command.
fn asked() -> MutexGuard<'static, Asked> {
    static ASKED: Mutex<Asked> = Mutex::new(BTreeMap::new());
    blocking::check();
    ASKED.lock().unwrap_or_else(PoisonError::into_inner)
}

fn remember(asked: &mut Asked, line: &str, new: Option<Secret>) {
    let mut known = asked.remove(line).map(|(_, known)| known).unwrap_or_default();
    known.retain(|old| Some(old) != new.as_ref());
    known.splice(..0, new);
    known.truncate(REMEMBERED);
    asked.insert(line.to_owned(), (Instant::now(), known));
}

/// The first line that the command in the setting `name` prints.
async fn secret_from(name: &'static str, line: &str, patience: Duration) -> Result<Secret> {
    let (mut command, failed) = (command(name, line)?, |why: &str| setting(name, why));
    let output = tokio::time::timeout(patience, command.stdin(Stdio::null()).output()).await;
    let output = output.map_err(|_| failed("did not finish in time"))?;
    let output = output.map_err(|error| failed(&format!("cannot start: {error}")))?;
    let printed = Zeroizing::new(output.stdout);
    let text = str::from_utf8(&printed).unwrap_or_default().trim_start_matches('\u{feff}');
    match text.lines().next().filter(|line| output.status.success() && !line.trim().is_empty()) {
        Some(secret) => Ok(Zeroizing::new(secret.to_owned())),
        None => Err(failed(&format!(
            "gave no {} ({}); run it yourself to see why",
            name.trim_end_matches("_command"),
            output.status
        ))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_never_repeats_the_secret() {
        let login =
            |is_token| Login { user: "u".into(), secret: "p\"w".to_owned().into(), is_token };
        let echoed = r#"Unknown: LOGIN "u" "p\"w", p"w, AHUAcCJ3"#;
        assert_eq!(
            login(false).hide(echoed),
            r#"Unknown: LOGIN "u" "[redacted]", [redacted], [redacted]"#
        );
        assert_eq!(login(true).hide("Bad dXNlcj11AWF1dGg9QmVhcmVyIHAidwEB"), "Bad [redacted]");
    }
}
