"""Hold to an announced plan of lengths, where telling the edge each frame's would cost too much."""

from typing import Any

from shared.wire import Grant

# A first plan rests on one estimate, so it is soon revised. Later ones last for a share of the
# node's age, which is as long as its price can go uncorrected without swinging.
FIRST_PLAN_FRAMES = 8
AGE_SHARE, AGE_AT_START = 0.6, 100
LONGEST_FRAMES = {True: 1024, False: 16}  # on a steady link, and not


class Holder:
    """`plan` counts the announcements, and `value` is what the last one said."""

    def __init__(self, steady: bool) -> None:
        self.plan, self._due, self.steady = -1, 0, steady
        self.value: Any = None

    def renews(self, grant: Grant, early: bool = False) -> bool:
        """Whether this frame announces a new plan. Both ends know the schedule.

        `early` is for an answer to something that the edge has just said, and so expects.
        """
        if grant.frame < self._due and not early:
            return False
        gap = min(LONGEST_FRAMES[self.steady], int(AGE_SHARE * (grant.frame + AGE_AT_START)))
        self._due = grant.frame + (gap if self.plan >= 0 else FIRST_PLAN_FRAMES)
        self.plan += 1
        return True
