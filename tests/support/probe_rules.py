"""One tiny game, whose `mode` picks a pitfall. tests/pitfalls has it as every kind of game.

It always shows [1, 0], pays 1 a step, and lasts three steps. `Probe.cs` has the same rules.
"""

import numpy as np

ALLOWED = (5, 100, 209)
FAULT_AT = 8


class Rules:
    def __init__(self, mode):
        self.mode = mode
        self.choices = 210 if mode == "narrow" else 2
        self.age = self.steps = 0
        self.reward = 0.0

    def reset(self):
        self.age = 0

    def step(self, action):
        assert self.mask()[int(action)], f"The masked action {action} was played."
        self.age, self.steps = self.age + 1, self.steps + 1
        self.reward = float(action == 100) if self.mode == "narrow" else 1.0
        if self._faulty("infinite"):
            self.reward = np.inf

    def state(self):
        return np.array([1, np.nan if self._faulty("nan") else 0], np.float32)

    def mask(self):
        """A final state allows nothing, which is no fault."""
        if self.age == 3 or self._faulty("stuck"):
            return np.zeros(self.choices, bool)
        return np.isin(range(210), ALLOWED) if self.mode == "narrow" else np.ones(2, bool)

    @property
    def truncated(self):
        return self.age == 3 and self.mode == "limit"

    @property
    def terminated(self):
        return self.age == 3 and self.mode != "limit"

    def _faulty(self, mode):
        return self.mode == mode and self.steps == FAULT_AT
