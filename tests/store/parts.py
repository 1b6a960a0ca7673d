"""The parts of a bridge that stand on its state, with nothing started and nothing connected."""

from chips_hermes.base.clock import Clock
from chips_hermes.base.paths import Paths
from chips_hermes.bridge.directory.directory import Directory
from chips_hermes.bridge.directory.history import History
from chips_hermes.bridge.directory.profiles import Profiles
from chips_hermes.bridge.directory.workplaces import Workplaces
from chips_hermes.bridge.outbox.outbox import Outbox
from chips_hermes.bridge.outbox.spool import Spool
from chips_hermes.bridge.runtime.config import ConfiguredAgent, RuntimeConfig
from chips_hermes.bridge.runtime.services import Runtime
from chips_hermes.bridge.turns.driver import TurnDriver
from chips_hermes.chips.credentials import Credentials
from chips_hermes.hermes.profile import Profile
from chips_hermes.store import summary
from chips_hermes.store.database import Database

URL = "http://hermes.test"
PROFILE = Profile("default", URL, URL, "k" * 32, "a test", None, None)


def summarize(database, *, verify=False):
    """Count what a state holds, as `status` and `doctor` do with no bridge running."""
    with summary.reading(database, verify=verify) as rows:
        return summary.count(rows)


class Parts:
    """What is posted stays in the outbox, and a turn stays where it is put."""

    def __init__(self, path, clock=None):
        folder = path.parent
        paths = Paths(folder / "config.json", folder, folder / "log")
        agent = ConfiguredAgent("hermes:default:hermes", "Hermes", PROFILE, folder, None)
        credentials = Credentials(url="http://chips.test", token="t" * 32)
        self.config = RuntimeConfig(
            paths, credentials, (agent,), folder, None, frozenset(), False, folder
        )
        self.db = Database(path)
        self.runtime = Runtime.on(self.db, clock or Clock())
        self.directory, self.history = Directory(self.runtime, self.config), History(self.db)
        self.conversations = self.directory.conversations
        self.profiles = Profiles(self.runtime, self.config)
        self.workplaces = Workplaces(self.config, self.directory, self.profiles)
        self.spool = Spool(folder)
        self.outbox = Outbox(self.db, self.directory, self.spool)
        self.turns = TurnDriver(self.runtime, self.conversations, self.history, self.outbox)
        self.queue = self.turns.queue

    def close(self):
        self.db.close()
