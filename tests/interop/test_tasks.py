"""Claims on the task list, by sessions of the real clients."""

from harness import HNODE, hnode_call, shell_call


def test_a_claim_is_its_sessions_own_over_mcp_and_in_the_shell(nodes, model, client):
    alice = nodes("alice")
    alice.hnode("setup", client)
    task = alice.hnode("task", "add", "Mend the cart")["id"]
    approve = 'mcp_servers.hnode.default_tools_approval_mode="approve"'
    flags = ["--allowedTools", "mcp__hnode"] if client == "claude" else ["-c", approve]

    def session(prompt, status, *unless):
        by_tool = hnode_call(client, "set_task_status", id=task, status=status, note="By tool")
        by_shell = shell_call(client, f"{HNODE} task set {task} {status} '{prompt}'")
        model.on(prompt, by_tool, by_shell, "That is all.", unless=unless)
        return alice.ask(client, prompt, *flags)

    # The second session is told of the first, prompt included.
    first = session("Take the cart", "in_progress", "Report on the cart")
    assert "another session" not in model.seen()
    session("Report on the cart", "need_review")
    assert f"another session of {client}" in model.seen()
    [listed] = alice.hnode("task", "list")["tasks"]
    held = [listed[field] for field in ("work", "assigned_to", "session", "note")]
    assert held == ["in_progress", client, first, "Take the cart"]
