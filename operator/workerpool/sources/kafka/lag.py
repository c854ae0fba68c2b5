"""From offsets to a sample."""

from collections.abc import Collection, Mapping

from workerpool.sizing.sample import Holder, Sample

COMMIT_SECONDS = 5
"""Consumers commit this often by default."""

Partition = tuple[str, int]
Offsets = Mapping[Partition, int]
Member = tuple[str, Collection[Partition]]


def sample_of(
    committed: Offsets, starts: Offsets, ends: Offsets, members: Collection[Member] | None, *, from_earliest: bool
) -> Sample:
    """A commit outside the log, or -1 for none, sends a consumer to the earliest or the latest offset."""
    placed = {each: offset for each, offset in committed.items() if starts[each] <= offset <= ends[each]}
    positions = {**(starts if from_earliest else ends), **placed}
    lags = {partition: max(0, end - positions[partition]) for partition, end in ends.items()}
    # Until the group has a place in a partition, "latest" skips whatever arrives with no consumer, so one must stay.
    needs_consumer = not from_earliest and len(placed) < len(ends)
    holders = tuple(Holder(name, int(any(map(lags.get, owned)))) for name, owned in members or ())
    return Sample(
        waiting=max(sum(lags.values()), int(needs_consumer)),
        arrived=sum(ends.values()),
        finished=sum(positions.values()),
        holders=holders or None,
        lists_idle=bool(holders),
        partitions=len(ends),
        partitions_behind=sum(map(bool, lags.values())),
        lag_seconds=COMMIT_SECONDS,
    )
