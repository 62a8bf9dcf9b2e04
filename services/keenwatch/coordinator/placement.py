"""Which Coordinator should watch which camera. Each works out the same answer from the same facts."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Placement:
    members: Collection[str]
    owners: Mapping[str, str | None]
    """By camera."""
    calls: Mapping[str, int]
    """By member. Calls come and go, and moving a camera costs it a gap, so they only break ties."""

    def due_to(self, member: str) -> list[str]:
        """The free cameras that the member should take. Each goes to whoever has the fewest."""
        counts, due = self._counts(), []
        for camera in self._free() if member in self.members else ():
            taker = min(self.members, key=lambda each: (counts[each], self.calls.get(each, 0), each))
            counts[taker] += 1
            due += [camera] if taker == member else []
        return due

    def should_shed(self, member: str) -> bool:
        """Only the fullest sheds, and only once the last camera that was shed has been taken."""
        if member not in self.members or self._free():
            return False
        counts = self._counts()
        fullest = max(self.members, key=lambda each: (counts[each], each))
        return member == fullest and counts[member] - min(counts[each] for each in self.members) > 1

    def _free(self) -> list[str]:
        return sorted(camera for camera, owner in self.owners.items() if owner is None)

    def _counts(self) -> Counter[str]:
        return Counter(filter(None, self.owners.values()))
