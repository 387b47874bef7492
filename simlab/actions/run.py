"""One contract, from discovery to a verified change in the world or to a person's attention."""

import asyncio
import json
import logging
from collections.abc import Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass
from pathlib import Path

from simlab.actions.approval import Approval, terms_of
from simlab.actions.audit import AuditLog
from simlab.actions.canonical import digest
from simlab.actions.clock import Clock
from simlab.actions.contract import Contract
from simlab.actions.lifecycle import NEXT, Lifecycle
from simlab.actions.links import CALL_SECONDS, Connect, Fault, ServerLink, open_client
from simlab.actions.matching import find_matches
from simlab.actions.outcome import Match, Outcome
from simlab.actions.policy import Decision, Policy, read_policy
from simlab.actions.redaction import Redactor
from simlab.actions.runtime import Runtime, read_runtime
from simlab.actions.turns import turn_on_target
from simlab.actions.verification import ToolSensor
from simlab.errors import BadInput

__all__ = ["Clock", "Outcome", "act", "read_policy", "read_runtime"]

POLL_SECONDS = 5.0
APPROVAL_SLACK_SECONDS = 60
REAL_TIME = Clock()


async def act(
    contract: Contract,
    runtime: Runtime,
    policy: Policy,
    *,
    audit: Path,
    approve: Callable[[str], bool] | None = None,
    clock: Clock = REAL_TIME,
    poll_interval: float | None = None,
    again: bool = False,
    dry_run: bool = False,
    connect: Connect = open_client,
) -> Outcome:
    """Carry out the contract, or verify what an interrupted run of it did.

    `approve` is shown the action, and answers for a person. `poll_interval` is in the clock's seconds.
    `connect` gives a server's client: `lambda server: mcp.Client(my_server)` stays in this process.
    """
    interval = POLL_SECONDS if poll_interval is None else poll_interval
    if not 0.001 <= interval <= 86400:
        raise BadInput(f"the poll interval must be from 0.001 to 86400 seconds, not {interval}")
    redact = Redactor(runtime, contract)
    log = None if dry_run else AuditLog(audit)
    life = Lifecycle(contract, log, clock, redact)
    links = {server.name: ServerLink(server, connect) for server in runtime.servers}
    async with AsyncExitStack() as stack:
        if log:
            await stack.enter_async_context(turn_on_target(contract, log.folder))
            if (last := log.last_call(contract.digest)) and last["to"] in NEXT:
                life.resume(last)
            elif last and not again:
                raise BadInput(f"this contract already ran, and {last['to']} at {last['at']}; --again repeats it")
        stack.push_async_callback(lambda: asyncio.gather(*(link.close() for link in links.values())))
        matches, rejections = await find_matches(contract, runtime, links)
        if recovered := life.state != "proposed":
            called = life.facts["server_identity"], life.facts["tool_name"]
            matches = [match for match in matches if (match.server_identity, match.tool) == called]
        match = matches[0] if matches else None
        decision = policy.decide(contract, match.tool if match else None, match.arguments if match else {})
        action = None
        if match:
            life.aim(match)
            link = links[match.server]
            sensor = ToolSensor(contract, match, link, clock, interval)
            action = _Action(contract, policy, match, decision, life, link, sensor, clock, redact)
        if recovered:
            await _recover(life, action)
        elif action is None:
            causes = dict.fromkeys(rejection.stage for rejection in rejections)
            life.move("denied", f"no capability fits the contract ({', '.join(causes) or 'none is declared'})")
        elif decision.verdict == "deny":
            life.move("denied", decision.reason)
        elif not dry_run:
            await action.run(approve)
            await action.let_finish()
    return Outcome(
        state=life.state,
        reason=life.transitions[-1].reason if life.transitions else "a dry run, so nothing was called",
        already_held=life.facts["already_held"],
        calls=sum(step.to == "executing" for step in life.transitions),
        polls=action.sensor.polls if action else 0,
        transitions=[] if dry_run else life.transitions,
        match=match
        and match.model_copy(update={name: redact(getattr(match, name)) for name in ("arguments", "read_arguments")}),
        rejections=[one.model_copy(update={"reason": redact(one.reason)}) for one in rejections],
        decision=decision,
        action_id=life.facts["action_id"],
        recovered=recovered,
        audit=str(log.path) if log else None,
    )


@dataclass
class _Action:
    contract: Contract
    policy: Policy
    match: Match
    decision: Decision
    life: Lifecycle
    link: ServerLink
    sensor: ToolSensor
    clock: Clock
    redact: Redactor

    async def run(self, approve: Callable[[str], bool] | None) -> None:
        if (approval := await self._authorize(approve)) is None:
            return
        while True:
            await self._call()
            await self.verify()
            if self.life.state != "failed":
                return
            if obstacle := self._obstacle_to_retry(approval):
                return self.life.move("escalated", f"the condition stayed false, and {obstacle}")

    async def let_finish(self) -> None:
        """Closing the link would stop a tool in mid-motion, and the target is not free for another action either."""
        if call := self.link.running_call:
            seconds = CALL_SECONDS + self.decision.timeout_seconds
            notice = "%s is still running. Waiting up to %g s for it to end before disconnecting."
            logging.getLogger(__name__).warning(notice, self.match.tool, seconds)
            patience = asyncio.create_task(self.clock.sleep(seconds))
            await asyncio.wait([call, patience], return_when=asyncio.FIRST_COMPLETED)
            patience.cancel()

    async def verify(self) -> None:
        if self.match.read_tool is None:
            return _give_up(self.life, "the effect cannot be checked: there is no read tool that only reads")
        if self.life.state != "verifying":
            self.life.move("verifying", f"polling {self.match.read_tool}")
        state, reason = await self.sensor.watch(self.decision.timeout_seconds)
        if state == "succeeded" and self.life.facts["already_held"]:
            reason = f"already held before the call: {reason}"
        self.life.move(state, reason)

    async def _authorize(self, approve: Callable[[str], bool] | None) -> Approval | None:
        decision, terms = self.decision, self._terms()
        needs_person = decision.verdict == "confirm"
        if needs_person and not (approve and approve(self._question())):
            cause = "approval was refused" if approve else "it needs approval, and there is no terminal to ask at"
            self.life.move("denied", f"{cause} ({decision.reason})")
            return None
        seconds = (decision.retry_limit + 1) * (CALL_SECONDS + decision.timeout_seconds) + APPROVAL_SLACK_SECONDS
        approval = Approval.grant(terms, "operator" if needs_person else "policy", self.clock.now(), seconds)
        self.life.facts["already_held"] = (await self.sensor.read()).value is True
        if fault := approval.fault(self._terms(), self.clock.now()):
            self.life.move("denied", fault)
            raise BadInput(f"{fault}, so the tool was not called; run it again")
        self.life.move("authorized", decision.reason, approval=approval.plain())
        return approval

    async def _call(self) -> None:
        tool, arguments = self.match.tool, self.match.arguments
        self.life.move("executing", f"calling {tool}", args=self.redact(arguments), args_digest=digest(arguments))
        try:
            reply = await self.link.call(tool, arguments)
        except Fault as fault:
            running = f"the tool is still running after {CALL_SECONDS:g} s, and is not cancelled"
            self.life.move("unknown", running if self.link.running_call else f"no reply ({fault})")
        else:
            self.life.move("executed", "the tool replied with an error" if reply.is_error else "the tool replied")

    def _obstacle_to_retry(self, approval: Approval) -> str | None:
        if not self.match.idempotent:
            return "the tool is not idempotent"
        if self.life.facts["attempt"] > self.decision.retry_limit:
            return "no retry is left"
        if self.link.running_call:
            return "the tool is still running, so it is not called again"
        return approval.fault(self._terms(), self.clock.now())

    def _terms(self) -> dict[str, object]:
        return terms_of(self.life.facts["action_id"], self.contract, self.match, self.policy)

    def _question(self) -> str:
        contract, match, decision = self.contract, self.match, self.decision
        asked = contract.model_dump(mode="json", by_alias=True, exclude_none=True)
        shown = {
            **{name: asked[name] for name in ("goal", "reason", "target", "risk", "reversible")},
            "server": match.server,
            "tool": match.tool,
            "arguments": match.arguments,
            "read tool": match.read_tool,
            "condition": asked["verification"]["condition"],
            "dwell, s": contract.verification.dwell_seconds,
            "timeout, s": decision.timeout_seconds,
            "retries": decision.retry_limit if match.idempotent else 0,
            "policy": decision.reason,
        }
        return "\n".join(
            f"{name:11} {json.dumps(self.redact(value, None), ensure_ascii=False)}" for name, value in shown.items()
        )


async def _recover(life: Lifecycle, action: _Action | None) -> None:
    """The approval ended with the run that held it, so this only reads."""
    if life.state == "executing":
        life.move("unknown", "the run was interrupted during the call")
    if action is None:
        return _give_up(life, "the server that was called is unavailable, or its transport or tools have changed")
    if life.state != "failed":
        await action.verify()
    if life.state == "failed":
        life.move("escalated", "the condition stayed false, and an interrupted action is retried only with --again")


def _give_up(life: Lifecycle, reason: str) -> None:
    if life.state == "executed":
        life.move("verifying", "looking for a read tool")
    life.move("escalated", reason)
