"""Progress as plain lines, which read as well in a cluster's log as in a terminal."""

import time
from datetime import timedelta

SECONDS_BETWEEN_LINES = 10


class Progress:
    def __init__(self, label: str, total: int | None, unit: str, done: int = 0) -> None:
        self.label, self.total, self.unit = label, total, unit
        self.done = self.done_before = done  # resumed work must not flatter the speed
        self.started = self.shown = time.monotonic()

    def advance(self, amount: int = 1, note: str = "") -> None:
        self.done += amount
        if time.monotonic() - self.shown >= SECONDS_BETWEEN_LINES:
            self.show(note)

    def show(self, note: str = "") -> None:
        self.shown = time.monotonic()
        of_total = f"/{self.total:,}" if self.total else ""
        parts = [f"{self.done:,}{of_total} {self.unit}", note]
        if self.total and self.done > self.done_before:
            pace = (self.shown - self.started) / (self.done - self.done_before)
            parts.append(f"{timedelta(seconds=round(pace * (self.total - self.done)))} left")
        print(f"{self.label}: {', '.join(filter(None, parts))}", flush=True)
