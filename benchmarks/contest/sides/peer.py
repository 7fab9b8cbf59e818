"""What the Gymnasium peers share: schedules, marks, and the rule for stopping."""

import json
import sys

from contest.sides.games import greedy_score
from contest.sides.notes import Notes


class Job:
    def __init__(self):
        job = json.loads(sys.argv[1])
        self.settings = job["settings"]
        self.seed = self.settings.get("seed", 0)
        self.layers = [self.settings["hidden_size"]] * self.settings["num_layers"]
        self._notes = Notes(job["every"])
        self._score_at_end = job.get("score", False) and self.settings["game"] != "pong"

    def scheduled(self, name, progress):
        first = self.settings[name]
        return first + (self.settings.get(f"final_{name}", first) - first) * min(progress, 1)

    def is_solved(self, steps, act):
        """Call after each update. Tests the greedy policy `act` if that is due."""
        if not self._notes.reached(steps) or "target_score" not in self.settings:
            return False
        return self._test(act) >= self.settings["target_score"]

    def finish(self, act):
        if self._score_at_end:
            self._test(act)

    def _test(self, act):
        score = greedy_score(act, self.settings)
        self._notes.tell(score=score)
        return score
