"""What the other tests take for granted."""

from harness import shell_call


def test_no_route_leads_out(nodes):
    assert nodes("alice").run("ip", "route").stdout == ""


def test_an_unrestricted_client_does_what_the_script_says(nodes, model, client):
    node = nodes("alice")
    model.on("Make the marker", shell_call(client, "touch marker"), "Made.")
    session = node.ask(client, "Make the marker.")
    assert (node.project / "marker").exists()
    assert [session in path.name for path in node.sessions(client)] == [True]
