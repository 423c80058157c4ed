//! Which of the text in Codex's user messages is the user's own.

/// How the client's own text, or hnode's, begins where it poses as the user.
const NOT_TYPED: [&str; 10] = [
    crate::WAKE_NOTICE,
    "<user_instructions>",
    "<environment_context>",
    "# AGENTS.md instructions",
    "<codex_internal_context",
    "<heartbeat>",
    "<hook_prompt",
    "<subagent_notification>",
    "<turn_aborted>",
    "<user_shell_command>",
];
/// The editor and the app put their context first, and one of these before what was typed.
const REQUESTS: [&str; 2] = ["\n## My request for Codex:", "\n## My request:"];

/// What `message` points at, and what was typed. Either may be empty.
pub(super) fn split(message: &str) -> (String, &str) {
    let start = message.trim_start();
    if NOT_TYPED.iter().any(|opening| start.starts_with(opening)) {
        return Default::default();
    }
    let parts = REQUESTS.iter().find_map(|heading| message.split_once(heading));
    let Some((context, typed)) = parts.filter(|_| start.starts_with(['#', '<'])) else {
        return (String::new(), message);
    };
    let (mut section, mut shown) = ("", Vec::new());
    for line in context.lines().filter(|line| !line.trim().is_empty()) {
        let file = line.strip_prefix("## ").and_then(|it| it.split_once(": "));
        match file.filter(|_| section.starts_with("# Files mentioned")) {
            // Its folder is private, and of no use elsewhere.
            Some((name, _)) => shown.push(format!("The file {name}, which is not carried.")),
            None if line.starts_with("# ") || line.starts_with("## ") => section = line,
            None if ["## Open tabs", "# In app browser"]
                .iter()
                .any(|it| section.starts_with(it)) => {}
            None => shown.push(line.into()),
        }
    }
    (shown.join("\n"), typed.trim())
}
