//! Mistakes in the arguments.

use crate::harness::*;

#[test]
fn a_mistake_in_the_arguments_names_its_cause_and_ends_with_the_right_help() {
    let machine = World::new().machine("a");
    let mistakes: [(&[&str], &str, &str); 9] = [
        (&["sned"], "'send'", "hnode"),
        (&["--no-such-flag"], "'--no-such-flag'", "hnode"),
        (&["inbox", "--no-such-flag"], "'--no-such-flag'", "hnode inbox"),
        (&["inbox", "--limit", "many"], "'many'", "hnode inbox"),
        (&["--home", "inbox", "send"], "<WHO>", "hnode send"),
        (&["trust", "forget"], "'forget'", "hnode trust"),
        (&["trust", "block"], "<WHO>", "hnode trust block"),
        (&["trust"], "command", "hnode trust"),
        (&[], "command", "hnode"),
    ];
    for (arguments, cause, command) in mistakes {
        let next = format!("{command} --help");
        let ran = machine.run(arguments);
        let (_, error) = ran.stderr.split_once("Error: ").unwrap();
        assert!(ran.code == 2 && ran.stdout.is_empty() && error.contains(cause), "{ran:?}");
        assert!(error.ends_with(&format!("\nNext: {next}\n")), "{ran:?}");
        assert!(!error.contains("error: ") && !error.contains("For more information"), "{ran:?}");

        let json = machine.exits(2, arguments);
        assert!(json["error"]["code"] == "usage" && json["next"] == next, "{json}");
        assert!(text(&json["error"]["message"]).contains(cause), "{json}");
    }
    assert!(!machine.home.exists(), "a mistake makes no identity");
}
