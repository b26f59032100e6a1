"""Pages of charts: the report of a replay, and the drawing code that the daemon's live page shares."""

from streamlearn.report.file import check_writable, write_report
from streamlearn.report.ranking import Ranked, Ranking

__all__ = ["Ranked", "Ranking", "check_writable", "write_report"]
