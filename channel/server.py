"""The channel's process: gather the peers, run the clock between them, and see them off."""

import math
from itertools import compress

from channel.deployment import Deployment
from channel.hub import Hub
from channel.roster import RefusedError, Roster
from channel.simulation import Simulation
from shared.columns import Columns
from shared.errors import RunError, explain
from shared.transport.liveness import awake_s
from shared.transport.process import POLL_S, REMIND_S, Lifeline, say
from shared.wire import Answers, End, Frames, Grant, Grants, Hello, Message, Ready, Welcome

# The clock waits while the edge has this many batches in hand, so a slow edge slows the run.
MOST_UNANSWERED = 8


class Server:
    def __init__(self, deployment: Deployment, hub: Hub, lifeline: Lifeline, paced: bool) -> None:
        self._deployment, self._hub, self._lifeline, self._paced = deployment, hub, lifeline, paced
        self._scenario, self._roster = deployment.scenario, Roster(deployment.scenario)
        self._simulation: Simulation | None = None
        self._owner: dict[int, bytes] = {}
        self._faults: list[str] = []
        self._unanswered = 0

    def serve(self, wait_s: float) -> list[str]:
        """Returns the run's faults."""
        try:
            self._gather(wait_s)
            self._owner = {
                n: peer for peer, member in self._roster.members.items() for n in member.nodes
            }
            self._simulation = Simulation(self._deployment, self._roster.outfits())
            print("started", flush=True)
            self._run(self._simulation)
            self._faults += self._simulation.faults()
        except Exception as error:
            self._faults.append(explain(error))
        self._see_off()
        return self._faults

    def _gather(self, wait_s: float) -> None:
        began = awake_s()
        remind_at = began + (3 * REMIND_S if self._lifeline.supervised else 1)
        while awaited := self._roster.awaited():
            if (now := awake_s()) - began > wait_s:
                raise RunError(f"waited {wait_s:g} s for {', and '.join(awaited)}")
            if now > remind_at:
                remind_at = now + REMIND_S
                say("channel", f"waiting for {', and '.join(awaited)}")
            self._listen(POLL_S)
            for peer, reason in self._roster.misfits().items():
                self._hub.send(peer, End([f"refused: {reason}"]))
                self._drop(peer, f"was refused: {reason}")

    def _run(self, simulation: Simulation) -> None:
        exchange, edge = simulation.exchange, self._roster.edge or b""
        began = moved_at = flushed_at = reminded_at = awake_s()
        while not simulation.finished or self._unanswered or exchange.pending:
            now = awake_s()
            # With no sensor left there is nothing to watch, so the rest is recorded at once.
            paced = self._paced and len(exchange.lost_nodes) < len(self._owner)
            if self._unanswered < MOST_UNANSWERED:
                if not simulation.blocked and not simulation.finished:
                    moved_at = reminded_at = now
                # A part of a batch goes only to an edge that has nothing else to do.
                flush = paced or (now - flushed_at > POLL_S and not self._unanswered)
                grants, deliveries = simulation.turn(now - began if paced else math.inf, flush)
                if grants:
                    self._send_grants(grants)
                if deliveries:
                    self._hub.send(edge, deliveries)
                    self._unanswered, flushed_at = self._unanswered + 1, now

            if simulation.blocked or self._unanswered >= MOST_UNANSWERED or simulation.finished:
                slow = self._owner[exchange.frames.awaited[0]] if exchange.frames.awaited else edge
                if slow != edge and now - moved_at > self._scenario.reply_timeout_s:
                    self._hub.send(slow, End(["given up, for sending no frame"]))
                    self._drop(slow, f"sent no frame for {self._scenario.reply_timeout_s:g} s")
                elif now - reminded_at > REMIND_S:
                    reminded_at = now
                    say("channel", f"waiting for {self._roster.members[slow].title}")
                self._listen(POLL_S)
            else:
                self._listen(
                    min(POLL_S, began + simulation.clock.peek() - awake_s()) if paced else 0
                )

    def _send_grants(self, message: Grants) -> None:
        peers = list(map(self._owner.__getitem__, message.grants["node"]))
        for peer in dict.fromkeys(peers):
            own = list(map(peer.__eq__, peers))
            columns = [list(compress(column, own)) for column in message.grants.columns]
            self._hub.send(peer, Grants(Columns(Grant, columns)))

    def _listen(self, wait_s: float) -> None:
        self._lifeline.check()
        # A peer's last words are read before its absence is acted on.
        gone = self._hub.gone(list(self._roster.members))
        for peer, message in self._hub.receive(0 if gone else wait_s):
            self._take(peer, message)
        for peer in gone:
            self._drop(peer, "died or stalled")

    def _take(self, peer: bytes, message: Message) -> None:
        member, simulation = self._roster.members.get(peer), self._simulation
        match message:
            case Frames() if simulation and all(
                self._owner.get(node) == peer for node in set(message.frames["node"])
            ):
                self._hub.rejected += simulation.exchange.put_frames(message)
            case Answers() if (
                simulation and member and member.hello.role == "edge" and self._unanswered
            ):
                simulation.exchange.put_answers(message)
                self._unanswered -= 1
            case Hello() if not member:
                self._greet(peer, message)
            case Ready() if member and not member.ready:
                member.ready = message
            case End() if member:
                self._drop(peer, f"stopped: {'; '.join(message.faults):.2000}")
            case End():
                pass
            case _:
                self._hub.rejected += 1

    def _greet(self, peer: bytes, hello: Hello) -> None:
        try:
            if self._simulation:
                raise RefusedError("the run has already started")
            member = self._roster.admit(peer, hello)
        except RefusedError as reason:
            say("channel", f"refused a peer: {reason}")
            self._hub.send(peer, End([f"refused: {reason}"]))
        else:
            scenario = self._scenario.model_dump_json()
            self._hub.send(
                peer, Welcome(scenario, member.nodes, self._paced, self._deployment.notes)
            )

    def _drop(self, peer: bytes, why: str) -> None:
        """Before the start a lost peer can be replaced. After it, a lost edge ends the run."""
        if (member := self._roster.members.pop(peer, None)) is None:
            return
        self._lifeline.check()
        fault = f"{member.title} {why}"
        self._hub.send(peer, End([fault]))  # it may wake up
        if member.hello.role == "edge" if self._simulation else self._lifeline.supervised:
            raise RunError(fault)
        say("channel", fault)
        if self._simulation and member.nodes:
            self._faults.append(fault)
            self._simulation.exchange.lose(set(member.nodes))

    def _see_off(self) -> None:
        """The run is good only once the edge says that its records are written."""
        edge = self._roster.edge
        if edge is not None:
            if self._simulation and (deliveries := self._simulation.exchange.take_deliveries()):
                self._hub.send(edge, deliveries)
            self._hub.send(edge, End(self._faults, self._hub.rejected))
            if not self._faults:
                self._faults = self._last_words(edge)
        for peer in self._roster.members.keys() - {edge}:
            self._hub.send(peer, End(self._faults))

    def _last_words(self, edge: bytes) -> list[str]:
        while True:
            gone = self._hub.gone([edge])
            for peer, message in self._hub.receive(POLL_S):
                if peer == edge and isinstance(message, End):
                    return message.faults
            if gone:
                return ["the edge died or stalled before it wrote the summary"]
