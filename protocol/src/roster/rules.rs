//! Who may make which change.

use hnode_keys::Address;

use super::{
    Change, Entry, Kind, Link, MAX_ADDRESSES, MAX_MACHINES, Member, NO_HASH, Removal, Roster,
    RosterError::{self, *},
    SignedEntry,
    names::is_name,
};
use crate::Hash;

impl Roster {
    /// Whether `signer` may take `address` off: itself, a later machine of its own person, or, as
    /// an admin, anyone junior.
    pub fn may_remove(&self, signer: Address, address: Address) -> Result<(), RosterError> {
        let (signer, member) =
            (self.member(signer).ok_or(NotAdmin)?, self.member(address).ok_or(NotListed)?);
        require(signer.admin.is_some() || signer.joined == member.joined, NotAdmin)?;
        require(signer.rank() <= member.rank(), NotSenior)
    }

    /// Changes nothing unless it succeeds. With `check`, an entry's signature is verified.
    pub(super) fn apply(
        &mut self,
        link: &Link,
        hash: Hash,
        check: bool,
    ) -> Result<(), RosterError> {
        let number = self.links.len() as u64 + 1;
        require(matches!(link.change, Change::Found(..)) == (number == 1), Malformed)?;
        match &link.change {
            Change::Found(kind, title, entry) => {
                require(entry.address == link.signer && entry.roster == NO_HASH, UnsignedEntry)?;
                require(is_name(title) && has_names(entry), BadName)?;
                (self.kind, self.title) = (*kind, title.clone());
                let (entry, admin) = (entry.clone(), Some(number));
                self.members.push(Member { entry, admin, joined: number, since: number });
            }
            Change::Add(entry) => {
                require(self.kind == Kind::Team, Malformed)?;
                self.admin(link.signer)?;
                let entry = self.newcomer(entry, check)?;
                require(self.machines(&entry.person).next().is_none(), NameTaken)?;
                self.members.push(Member { entry, admin: None, joined: number, since: number });
            }
            Change::AddMachine(beside, entry) => {
                let (signer, beside) =
                    (self.admin(link.signer)?, self.member(*beside).ok_or(NotListed)?);
                // Or a junior admin could list a key of its own under a senior's name.
                require(
                    signer.joined == beside.joined || signer.rank() < beside.rank(),
                    NotSenior,
                )?;
                let entry = self.newcomer(entry, check)?;
                require(entry.person == beside.entry.person, NameTaken)?;
                require(self.machines(&entry.person).count() < MAX_MACHINES, TooLarge)?;
                self.members.push(Member { entry, since: number, ..*beside });
            }
            Change::Admin(address) => {
                self.admin(link.signer)?;
                let &Member { admin, joined, .. } = self.member(*address).ok_or(NotListed)?;
                require(admin.is_none(), Already)?;
                for member in self.members.iter_mut().filter(|member| member.joined == joined) {
                    member.admin = Some(number);
                }
            }
            Change::Remove(addresses) => {
                require((1..=MAX_MACHINES).contains(&addresses.len()), Malformed)?;
                addresses.iter().try_for_each(|address| self.may_remove(link.signer, *address))?;
                let gone = self.members.extract_if(.., |it| addresses.contains(&it.entry.address));
                let by = link.signer;
                self.removals.extend(gone.map(|member| Removal { member, by, number, link: hash }));
            }
        }
        Ok(())
    }

    fn admin(&self, signer: Address) -> Result<&Member, RosterError> {
        self.member(signer).filter(|member| member.admin.is_some()).ok_or(NotAdmin)
    }

    /// The entry of a machine that may be listed.
    fn newcomer(&self, entry: &SignedEntry, check: bool) -> Result<Entry, RosterError> {
        let entry = entry.open(check)?;
        require(entry.roster == self.version().roster, UnsignedEntry)?;
        require(has_names(&entry), BadName)?;
        require(self.member(entry.address).is_none(), Already)?;
        require(!self.has_used(&entry), UsedEntry)?;
        require(self.members.len() < MAX_ADDRESSES, TooLarge).map(|()| entry)
    }
}

fn has_names(entry: &Entry) -> bool {
    is_name(&entry.person) && (entry.machine.is_empty() || is_name(&entry.machine))
}

fn require(holds: bool, otherwise: RosterError) -> Result<(), RosterError> {
    if holds { Ok(()) } else { Err(otherwise) }
}
