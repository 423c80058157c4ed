//! Teams, linked machines and their codes.

use hnode_core::{error::TeamError, os::quote};
use hnode_protocol::roster::RosterError;

use crate::Error;

pub(super) fn team(cause: &TeamError) -> Error {
    use TeamError::*;
    let coded = |code| Error::new(code, cause);
    let listing = |team: &str| format!("hnode team list --team {}", quote(team));
    match cause {
        Refused(RosterError::TooLarge) => coded("too_large")
            .and("; remove someone, or start anew with `hnode team create NEW --from OLD`")
            .next("hnode team list"),
        Refused(_) => coded("bad_roster").next("hnode team list"),
        BadName(_) => coded("bad_name").next("hnode team --help"),
        NoTeam => coded("no_team").and("; start one, or `hnode join` with an admin's code").next("hnode team create <name>"),
        NoSuchTeam(_) => coded("no_team").next("hnode team list"),
        WhichTeam(teams) => coded("ambiguous")
            .and("; say which with --team")
            .next(listing(teams.first().map_or("", String::as_str))),
        Pending(_) => coded("pending").next("hnode team list"),
        NotYet { .. } => coded("unknown_name").next("hnode team list"),
        Exists(team) => coded("team_exists").next(listing(team)),
        TooManyTeams(_) => coded("too_large").next("hnode team leave --team <name>"),
        NotAdmin { team, .. } => coded("not_permitted").next(listing(team)),
        Senior { team, .. } => coded("not_permitted")
            .and(". Ask a more senior admin. If there is none, `hnode trust block` it, and start a new team")
            .next(format!("hnode team create <new-name> --from {}", quote(team))),
        NoSuchMember { team, .. } => coded("unknown_name").next(listing(team)),
        NameTaken { team, .. } => coded("name_taken")
            .and(". Choose another; a member links a second machine with `hnode device add`, and one who has lost their node is removed first")
            .next(listing(team)),
        LastAdmin(team) => coded("last_admin").next(format!("hnode team admin <person> --team {}", quote(team))),
        Ambiguous { .. } => coded("ambiguous").and("; type one of those").next("hnode team list"),
        Several { .. } => coded("ambiguous").and("; type one of them").next("hnode team list"),
        Alone(team) => coded("empty").next(format!("hnode team invite <person> --team {}", quote(team))),
        NotJoined { team, .. } => coded("empty").and(". Each runs `hnode join` with the code that you gave them").next(listing(team)),
        NoSuchMachine(_) => coded("unknown_name").next("hnode device list"),
        LinkedAlready => coded("linked").and("; run `hnode device add` here, and `join` on the new one").next("hnode device list"),
        LinkInTeam { .. } => coded("in_team")
            .and(". If that machine is yours, make the code here, and use it there")
            .next("hnode device add"),
        DamagedCode => coded("bad_invite").and("; copy all of it, or give - and paste it").next("hnode join -"),
        ExpiredCode(_) | UsedCode => coded("bad_invite").and("; ask for a new one").next("hnode join <a new code>"),
    }
}
