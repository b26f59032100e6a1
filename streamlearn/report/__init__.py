"""Pages of charts: the report of a replay, and the drawing code that the daemon's live page shares."""

from streamlearn.report.file import check_writable, write_report
from streamlearn.report.verdicts import Ranked

__all__ = ["Ranked", "check_writable", "write_report"]
