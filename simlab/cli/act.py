"""`simlab act`, `simlab contract-schema` and `simlab check-audit`."""

import json
import signal
import sys
from pathlib import Path
from typing import Any

import click

from simlab.cli.display import say
from simlab.cli.shell import Reply, command, printable

COLOURS = {"succeeded": "green", "already held": "yellow", "escalated": "red", "denied": "red"}


@command("act")
@click.argument("contract", metavar="CONTRACT")
@click.option("--runtime", metavar="FILE", help="Servers and capabilities.  [default: $NEWTON_MCP_RUNTIME_CONFIG]")
@click.option("--policy", metavar="FILE", help="What may run.  [default: $NEWTON_MCP_POLICY_PATH]")
@click.option(
    "--audit",
    metavar="FILE",
    help="The log.  [default: $NEWTON_MCP_AUDIT_PATH, or ~/.local/state/simlab/audit.jsonl]",
)
@click.option("--poll-interval", type=float, metavar="SECONDS", help="Time between readings.  [default: 5]")
@click.option("--dry-run", is_flag=True, help="Explain the match and the decision, and call no tool.")
@click.option("--again", is_flag=True, help="Repeat a contract that has already run to its end.")
def act(contract: str, runtime: str | None, policy: str | None, audit: str | None, **options: Any) -> Reply:
    """Carry out a Physical Action Contract over MCP, and verify its effect.

    CONTRACT is a JSON file, which `simlab contract-schema` describes. An action that is denied or escalated exits 1.
    `simlab demo smart-home` writes a contract, a runtime and a policy to start from.

    \b
    Example:
      simlab act contract.json --runtime runtime.yaml --policy policy.yaml --dry-run
    """
    import asyncio

    from simlab.actions import run
    from simlab.actions.audit import default_audit_path
    from simlab.actions.contract import read_contract

    inputs = read_contract(contract), run.read_runtime(runtime), run.read_policy(policy)
    approve = _ask if sys.stdin and sys.stdin.isatty() and sys.stderr.isatty() else None
    log = Path(audit) if audit else default_audit_path()
    outcome = asyncio.run(run.act(*inputs, audit=log, approve=approve, **options))
    return Reply(outcome.plain(), show_outcome, outcome.verified or outcome.state == "proposed")


def _ask(question: str) -> bool:
    click.echo("\n".join(map(printable, question.split("\n"))), err=True)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # asyncio's would leave the prompt waiting
    try:
        return click.confirm("Carry out this action?", err=True)
    except click.Abort:
        return False
    finally:
        signal.signal(signal.SIGINT, handler)


def show_outcome(outcome: dict[str, Any]) -> None:
    """Prints `Outcome.plain()`."""
    match, decision, state = outcome["match"], outcome["decision"], outcome["state"]
    if match:
        arguments = json.dumps(match["arguments"], ensure_ascii=False)
        say(f"{'Match':13} {match['tool']} {arguments} on {match['server']}, score {match['score']:.2f}")
        say(f"{'Read tool':13} {match['read_tool'] or 'none, so the effect cannot be verified'}")
    if not (match and outcome["audit"]):
        for one in outcome["rejections"]:
            say(f"{'Rejected':13} {one['tool']} on {one['server']}, at {one['stage']}: {one['reason']}")
    say(f"{'Policy':13} {decision['verdict']}: {decision['reason']}")
    if outcome["recovered"]:
        say(f"{'Recovered':13} {outcome['action_id']}, which an earlier run left unfinished", "yellow")
    for step in outcome["transitions"][:-1]:
        say(f"  {step['to']:11} {step['reason']}")
    verdict = "already held" if state == "succeeded" and outcome["already_held"] else state
    say(f"{verdict.capitalize():13} {outcome['reason']}", COLOURS.get(verdict))
    if outcome["audit"]:
        say(f"{'Calls':13} {outcome['calls']}")
        say(f"{'Polls':13} {outcome['polls']}")
        say(f"{'Audit log':13} {outcome['audit']}")


@command("contract-schema")
def contract_schema() -> Reply:
    """Print the JSON Schema of a Physical Action Contract."""
    from simlab.actions import contract

    return Reply(contract.contract_schema(), lambda schema: click.echo(json.dumps(schema, indent=2)))


@command("check-audit")
@click.argument("path", metavar="[LOG]", required=False)
def check_audit(path: str | None) -> Reply:
    """Check the hash chain of an audit log.

    By default, LOG is the one that `simlab act` writes. A broken chain exits 1.
    """
    from simlab.actions import audit

    report = audit.check_audit(path or audit.default_audit_path())
    return Reply(report.plain(), _show_audit, report.passed)


def _show_audit(report: dict[str, Any]) -> None:
    if report["fault"]:
        return say(f"Broken: {report['fault']}", "red")
    say(f"The chain holds over {report['lines']:,} lines, and ends in sha256:{report['head']}", "green")
    if report["torn_bytes"]:
        say(f"{report['torn_bytes']} bytes of a half-written line follow; the next action drops them", "yellow")
