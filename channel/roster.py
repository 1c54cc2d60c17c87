"""Who has joined the run, which nodes each runs, and whom the channel still waits for."""

from dataclasses import dataclass

from shared.config.schema.scenario import Scenario
from shared.errors import suggest
from shared.wire import Hello, Outfit, Ready


class RefusedError(Exception):
    """Why a peer may not join."""


@dataclass
class Member:
    hello: Hello
    nodes: list[int]
    title: str
    ready: Ready | None = None


class Roster:
    def __init__(self, scenario: Scenario) -> None:
        self._nodes = scenario.expand()
        self.members: dict[bytes, Member] = {}

    @property
    def edge(self) -> bytes | None:
        return next(
            (peer for peer, member in self.members.items() if member.hello.role == "edge"), None
        )

    def admit(self, peer: bytes, hello: Hello) -> Member:
        if hello.role == "edge":
            if self.edge is not None:
                raise RefusedError("the run already has an edge receiver")
            member = Member(hello, [], "the edge")
        else:
            nodes = self._claimed_by(hello)
            if taken := self._taken().intersection(nodes):
                raise RefusedError(f"another sensor process already runs {self._list(taken)}")
            member = Member(hello, nodes, f"the sensor for {self._list(set(nodes)) or 'no node'}")
        self.members[peer] = member
        return member

    def _claimed_by(self, hello: Hello) -> list[int]:
        if not hello.nodes:
            return list(range(hello.part, len(self._nodes), hello.parts))
        known = {name for node in self._nodes for name in (node.name, node.group.name)}
        wanted = set(hello.nodes)
        for name in wanted - known:
            hint = suggest(name[:100], sorted(known)[:200])
            raise RefusedError(f"the scenario has no node '{name:.100}'. {hint}")
        return [node.index for node in self._nodes if wanted & {node.name, node.group.name}]

    def _taken(self) -> set[int]:
        return {index for member in self.members.values() for index in member.nodes}

    def _list(self, indices: set[int]) -> str:
        names = [self._nodes[index].name for index in sorted(indices)[:4]]
        return ", ".join(names) + (f" and {len(indices) - 4:,} more" if len(indices) > 4 else "")

    def misfits(self) -> dict[bytes, str]:
        """Sensors whose model or images are not the edge's, with the reason."""
        reference = self.members[self.edge].ready if self.edge else None
        reasons = {}
        for peer, member in self.members.items():
            if reference and (ready := member.ready):
                if ready.model_fingerprint != reference.model_fingerprint:
                    reasons[peer] = (
                        f"its model is {ready.model_fingerprint:.16}, "
                        f"and the edge's is {reference.model_fingerprint:.16}"
                    )
                elif ready.data_fingerprint != reference.data_fingerprint:
                    reasons[peer] = "its images differ from the edge's"
                elif len(ready.outfits) != len(member.nodes):
                    reasons[peer] = "it did not give an outfit for each node"
        return reasons

    def awaited(self) -> list[str]:
        waiting = [
            f"{member.title} to load" for member in self.members.values() if not member.ready
        ]
        if self.edge is None:
            waiting.append("the edge")
        if unclaimed := set(range(len(self._nodes))) - self._taken():
            return [*waiting, f"a sensor for {self._list(unclaimed)}"]
        # A share with no node in it must be told that too, or it would wait for ever.
        shares = {(m.hello.part, m.hello.parts) for m in self.members.values()}
        idle = {
            (part, parts) for _, parts in shares for part in range(len(self._nodes), parts)
        } - shares
        return waiting + [f"sensor part {part + 1}/{parts}" for part, parts in sorted(idle)]

    def outfits(self) -> dict[int, Outfit]:
        counted = (
            zip(m.nodes, m.ready.outfits, strict=True)
            for m in self.members.values()
            if m.ready and m.nodes
        )
        return {node: outfit for pairs in counted for node, outfit in pairs}
