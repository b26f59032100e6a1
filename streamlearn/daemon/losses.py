"""When the broker last lost something. A counter's rise is missed if nobody scraped it beforehand."""

from msgspec import Struct


class Losses(Struct):
    """Kept in the store. The times are when the daemon found out; 0 is never."""

    session_lost_at: float = 0.0
    dropped_at: float = 0.0
    dropped: float | None = None  # the broker's own count, as last heard

    def hear_dropped(self, count: float, now: float) -> None:
        """The first count is from before our time. A lower one is that of a restarted broker."""
        if self.dropped is not None and count not in (0, self.dropped):
            self.dropped_at = now
        self.dropped = count
