"""A decision's causes as a status gives them: in words, and by code with the time since which each has stood."""

from __future__ import annotations

from collections.abc import Sequence

from uncertainty_monitor.policy.causes import Cause, Finding
from uncertainty_monitor.status import CauseDetail, SourceStatus


class Explanation:
    """Remembers when each cause began."""

    def __init__(self) -> None:
        self._since: dict[tuple[int, str, int], int] = {}

    def of(
        self, findings: Sequence[Finding], sources: Sequence[SourceStatus], now: int
    ) -> tuple[tuple[str, ...], tuple[CauseDetail, ...]]:
        """The words and the details. A source's trouble is told from its own entry, so that the two always agree."""
        if not findings:
            self._since.clear()
            return (), ()
        unhealthy = (
            Cause.SOURCE_UNHEALTHY.found(each.name, reason=each.reason) for each in sources if not each.healthy
        )
        findings = [*findings, *unhealthy]
        keys = [(finding.cause.code, finding.source, finding.object_id) for finding in findings]
        since = self._since = {key: self._since.get(key, now) for key in keys}
        return tuple([finding.text for finding in findings]), tuple([CauseDetail(*key, since[key]) for key in keys])
