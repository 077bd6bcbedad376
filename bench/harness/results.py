"""Measurements on disk, one JSON file a table, so that partial runs add up to whole tables."""

import json
import re
import time
from dataclasses import asdict, dataclass, field
from pathlib import Path

NEAR_LIMIT = 1.25


@dataclass
class Row:
    """One case of a table. Times are seconds per call, the best of all rounds."""

    ours: float | None = None
    peers: dict[str, float] = field(default_factory=dict)
    limit: float | None = None
    target: float | None = None
    figures: dict[str, float | str] = field(default_factory=dict)
    measured_at: float = field(default_factory=time.time)

    @property
    def best_variants(self):
        """Each peer's best time: "NumPy: gemm" and "NumPy: trmm" are variants of "NumPy"."""
        best = {}
        for name, seconds in self.peers.items():
            peer = peer_of(name)
            best[peer] = min(seconds, best.get(peer, seconds))
        return best

    @property
    def ratio(self):
        """How many times faster than its fastest peer gda is."""
        return min(self.peers.values()) / self.ours if self.ours and self.peers else None

    @property
    def share_of_limit(self):
        return self.limit / self.ours if self.ours and self.limit else None

    @property
    def missed(self):
        """Under the target, unless at the machine's limit with no peer ahead."""
        if self.target is None or self.ratio is None or self.ratio >= self.target:
            return False
        return self.ratio < 1 or (self.share_of_limit or 0) < 1 / NEAR_LIMIT


def peer_of(contender):
    return contender.partition(": ")[0]


class Results:
    """A folder of tables. Nothing is held in memory, so child processes can add rows too."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)

    def path(self, title, suffix):
        return self.folder / (re.sub(r"\W+", "-", title.lower()).strip("-") + suffix)

    def titles(self):
        paths = sorted(self.folder.glob("*.table.json"))
        return [json.loads(path.read_text())["title"] for path in paths]

    def rows(self, title):
        path = self.path(title, ".table.json")
        stored = json.loads(path.read_text())["rows"] if path.exists() else {}
        return {case: Row(**row) for case, row in stored.items()}

    def put(self, title, case, row):
        rows = {name: asdict(each) for name, each in (self.rows(title) | {case: row}).items()}
        text = json.dumps({"title": title, "rows": rows}, indent=1)
        self.path(title, ".table.json").write_text(text)
