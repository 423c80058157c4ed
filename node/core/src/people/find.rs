//! Looking a person up. It lists every match and picks none.

use std::{collections::BTreeSet, path::Path, process::Stdio};

use hnode_protocol::{Who, words};
use hnode_sessions::Repository;
use serde::Serialize;

use super::{People, names::Names};
use crate::{
    delivery::{Gate, Relays, RosterRows, relay_error},
    error::{Error, PeopleError, Result, Warning},
    os::blocking::{self, Blocking},
};

words! {
    /// Where a match was found.
    FoundIn {
        /// A name that the owner saved.
        Contact = "contact",
        /// A member of one of our teams, or a machine of the owner's, as its roster names it.
        Roster = "roster",
        /// An author of the repository's commits.
        Git = "git",
        /// A member of our relay who chose to be listed, under the name that it claims.
        Relay = "relay",
    }
}

/// Somebody whose name or address holds the text that was looked for.
#[derive(Debug, Clone, Serialize)]
pub struct Match {
    pub name: String,
    pub address: Who,
    pub source: FoundIn,
}

impl People {
    /// The saved names and then the rosters', as matches of no text in particular.
    pub fn saved(&self) -> Result<Vec<Match>> {
        let (saved, mut listed) = self.store.read(|db| Ok((db.names()?, db.listed()?)))?;
        listed.retain(|it| it.address != self.store.address());
        let saved = saved.into_iter().map(|(name, address)| Match {
            name,
            address,
            source: FoundIn::Contact,
        });
        let listed = listed.iter().map(|it| Match {
            name: it.path(),
            address: it.address.into(),
            source: FoundIn::Roster,
        });
        Ok(saved.chain(listed).collect())
    }

    /// Searches the saved names, the authors of the repository at `cwd`, and our relay's listed
    /// members. Also returns what could not be searched.
    pub async fn find(&self, text: &str, cwd: &Path) -> Result<(Vec<Match>, Vec<Warning>)> {
        let text = text.to_owned();
        let cleared =
            self.store.blocking(move |store| Gate::new(store, &[])?.pass_text("the text", &text));
        let text = cleared.await?.into_text().trim().to_lowercase();
        if text.is_empty() {
            return Err(PeopleError::NothingToFind.into());
        }
        self.refresh(&[&text]).await?;
        let (saved, home) =
            (self.blocking(Self::saved).await?, self.store.read_async(|db| db.home_relay()).await?);
        let listed = async {
            let Some(home) = home else { return Ok(Vec::new()) };
            let mailbox = self.courier.enter(&home).await?.mailbox;
            let cards =
                mailbox.find(&text).await.map_err(|error| relay_error(&home.host, error))?;
            let member = |card: &hnode_protocol::SignedCard| Match {
                name: card.name.clone(),
                address: Who::Address(card.address, Some(home.host.clone())),
                source: FoundIn::Relay,
            };
            Ok::<_, Error>(cards.iter().map(member).collect())
        };
        let (authors, listed) = tokio::join!(authors(cwd), listed);

        let (place, is_empty) = (cwd.to_owned(), authors.is_empty());
        let refusal = blocking::run(move || {
            Ok(is_empty.then(|| Repository::around(&place)?.refusal()).flatten())
        });
        let refusal = refusal.await?;

        let wanted = |found: &Match| {
            found.name.to_lowercase().contains(&text) || found.address.to_string().contains(&text)
        };
        let mut matches: Vec<_> = saved.into_iter().chain(authors).filter(wanted).collect();
        let warnings = listed.map(|listed| matches.extend(listed)).err().map(Warning::Failed);
        Ok((matches, warnings.into_iter().chain(refusal.map(Warning::Note)).collect()))
    }
}

/// Outside a repository, or without git, there are none.
async fn authors(cwd: &Path) -> Vec<Match> {
    let mut git = tokio::process::Command::new("git");
    // `shortlog` follows .mailmap, and names each author once.
    git.args(["shortlog", "--summary", "--email", "--all"])
        .current_dir(cwd)
        .stdin(Stdio::null())
        .kill_on_drop(true);
    let listing = git.output().await.map(|output| output.stdout).unwrap_or_default();
    let mut known = BTreeSet::new();
    let author = |line: &str| {
        let (name, mail) = line.split_once('\t')?.1.strip_suffix('>')?.rsplit_once(" <")?;
        let address = mail.parse().ok().filter(|who| matches!(who, Who::Email(_)))?;
        known.insert((name.to_owned(), mail.to_lowercase())).then(|| Match {
            name: name.into(),
            address,
            source: FoundIn::Git,
        })
    };
    String::from_utf8_lossy(&listing).lines().filter_map(author).collect()
}
