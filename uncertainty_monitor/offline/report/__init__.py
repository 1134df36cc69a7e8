"""report.html: one file that needs no network, and shows what the monitor did and why."""

from uncertainty_monitor.offline.report.drive_report import DriveReport, report_of
from uncertainty_monitor.offline.report.page import Compared, write_report, write_tuning_report

__all__ = ["Compared", "DriveReport", "report_of", "write_report", "write_tuning_report"]
