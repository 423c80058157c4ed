"""The main paths of `hnode ui` in Debian's Firefox, which its own remote protocol drives."""

import shutil

import pytest
from marionette_driver import By, Wait, errors
from marionette_driver.keys import Keys
from marionette_driver.marionette import Marionette

from browsers import notes, share_repository
from harness import PATIENCE, eventually
from servers import free_port, listening


class Firefox:
    def __init__(self, owner):
        profile, port = owner.root / "profile", free_port()
        profile.mkdir()
        (profile / "user.js").write_text(f'user_pref("marionette.port", {port});\n')
        owner.spawn(shutil.which("firefox-esr"), "--headless", "--marionette", "--profile", profile)
        eventually(lambda: listening(port))
        self.driver, self.saved = Marionette(port=port), owner.home / "Downloads"
        self.driver.start_session()

    def retry(self, act):
        """Until it gives something true. The page redraws its parts as it likes."""
        passing = errors.MarionetteException
        return Wait(self.driver, PATIENCE, ignored_exceptions=passing).until(lambda _: act())

    def open(self, node):
        self.driver.navigate(node.start("ui").ready["url"])
        self.shows("Waiting for you", "h1")

    def shows(self, text, within="main"):
        self.retry(lambda: text in self.driver.find_element(By.CSS_SELECTOR, within).text)

    def press(self, name, within=""):
        path = f"{within}//*[self::a or self::button][starts-with(normalize-space(), '{name}')]"
        self.retry(lambda: self.driver.find_element(By.XPATH, path).click() or True)

    def type(self, selector, *keys):
        self.retry(
            lambda: self.driver.find_element(By.CSS_SELECTOR, selector).send_keys(*keys) or 1
        )


@pytest.fixture
def firefox(nodes):
    return Firefox(nodes("browser"))


def test_a_handoff_is_edited_approved_found_read_applied_and_finished(firefox, alice, bob):
    share_repository(alice, bob, {"cart.py": "a = 1\n"})
    (alice.project / "cart.py").write_text("a = 2\n")
    (alice.root / "ci.log").write_text("red\n")
    text = "See __init__.py\n\n| A | B |\n|---|---|\n| 1 | 2 |"
    flags = ["--with-code", "--attach", alice.root / "ci.log"]
    sent = alice.hnode("send", bob.reach, "Finish it", *notes(alice, text), *flags)["draft"]
    firefox.open(alice)
    firefox.press("Finish it")
    for typed in " never", " today":
        firefox.press("1", "//ol")
        firefox.type(".editor textarea", typed, Keys.ENTER)
        firefox.shows(f"Finish it{typed}", "h1")
        if typed == " never":
            firefox.press("Undo")
            firefox.retry(
                lambda: "never" not in firefox.driver.find_element(By.TAG_NAME, "h1").text
            )
    firefox.press("Code")
    firefox.shows("+a = 2", ".diff")
    firefox.press("Approve and send")
    firefox.shows("On its way", "#timeline")

    firefox.open(bob)
    firefox.shows("Finish it today")
    firefox.type("#find", "init", Keys.ENTER)
    firefox.shows("1 handoff found")
    firefox.press("Finish it today")
    firefox.shows("See __init__.py", "#brief")
    firefox.shows("1 2", "#brief table")
    firefox.press("ci.log")
    eventually(lambda: [it.read_text() for it in firefox.saved.glob("ci.log")] == ["red\n"])
    firefox.type("#message", "By when?")
    firefox.press("Code")
    firefox.press("Apply")
    firefox.press("Apply", "//*[@id='apply']")
    firefox.shows("in a worktree of its own", "#notices")
    firefox.press("Dismiss")
    firefox.press("Ask")
    firefox.shows("By when?", "#timeline")
    alice.hnode("answer", sent, "By Friday")
    firefox.shows("By Friday", "#timeline")
    firefox.press("Accept")
    firefox.press("Mark done")
    firefox.type("#done-note", "It is in.", Keys.CONTROL, Keys.ENTER)
    firefox.shows("Done", "#head .state")
    assert alice.hnode("status", sent)["events"][-1]["text"] == "It is in."


def test_a_stranger_is_admitted_and_a_task_is_ticked_off(firefox, nodes, relay, alice):
    stranger = nodes("stranger", relay)
    firefox.open(alice)
    stranger.send(alice.reach, "Review this", *notes(stranger, "Soon."))
    firefox.press("Admit")
    firefox.type(":popover-open [name=name]", "reviewer", Keys.ENTER)
    firefox.shows("From reviewer")
    firefox.type("#main", "5")
    firefox.press("Add task")
    firefox.type("#title", "Mend it", Keys.ENTER)
    firefox.press("Mend it")
    firefox.press("Tick off")
    firefox.shows("Done", "#head .state")
