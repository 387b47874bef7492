"""The server of `simlab mcp`: every registered task, as an environment and as a problem."""

from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ResourceError
from mcp.server.mcpserver.tools import Tool
from pydantic import BaseModel

from simlab.errors import BadInput
from simlab.mcp.arguments import TaskName, tunable_tasks
from simlab.mcp.descriptions import TaskDescription, describe, summary
from simlab.mcp.environments import Environments
from simlab.mcp.folders import Folders
from simlab.mcp.tools import CHANGES, FINAL, READS, long_call, make_server, tool
from simlab.mcp.tuning import RESOURCE, Tuning
from simlab.packs.report import PackReport
from simlab.packs.verify import verify_pack

INSTRUCTIONS = (
    "Simulated robot tasks. To tune one: start_run, then optimize or evaluate within the budget, then submit once, "
    "which runs a held-out test and writes a skill pack. To explore one by hand: make_env and step_env."
)


class Tasks(BaseModel):
    tasks: dict[str, str]


class Closed(BaseModel):
    closed: str


class Simlab:
    def __init__(self, folders: Folders, budget: int | None = None, broken_by: str | None = None) -> None:
        """`budget` stands in for every task's own. `broken_by` says why no test here can count as sealed."""
        self.folders = folders
        self.environments = Environments(folders)
        self.tuning = Tuning(folders, budget, broken_by)

    def list_tasks(self) -> Tasks:
        """Every task, with a line on each."""
        return Tasks(tasks={name: summary(name) for name in tunable_tasks()})

    def describe_task(self, task: TaskName, explain: bool = False) -> TaskDescription:
        """A task's config with its defaults, its observation, and what gets tuned. `explain` adds each field's range
        and meaning.
        """
        return describe(task, explain)

    def verify_pack(self, path: str, context: Context, rerun: bool = True, key: str | None = None) -> PackReport:
        """Check a skill pack's hashes, and run its evaluation again. With a public `key` file, check its signature."""
        with long_call(context):
            return verify_pack(self.folders.inside(path), rerun=rerun, key=key and self.folders.inside(key))

    def close(self, name: str) -> Closed:
        """Close an environment, or give up a run without submitting it."""
        (self.tuning if name.startswith("run-") else self.environments).close(name)
        return Closed(closed=name)

    def tools(self) -> list[Tool]:
        envs, tuning = self.environments, self.tuning
        reading = self.list_tasks, self.describe_task, envs.look_at_env, self.verify_pack
        stepping = envs.make_env, envs.reset_env, envs.step_env, envs.snapshot_env, envs.restore_env
        searching = tuning.start_run, tuning.evaluate, tuning.optimize, tuning.inspect_run
        kinds = (READS, reading), (CHANGES, stepping), (CHANGES, searching), (FINAL, (tuning.submit, self.close))
        return [tool(function, annotations) for annotations, functions in kinds for function in functions]

    def server(self, *more_tools: Tool) -> MCPServer:
        server = make_server("simlab", INSTRUCTIONS, [*self.tools(), *more_tools])

        @server.resource(RESOURCE, mime_type="application/octet-stream")
        def run_file(run: str, file: str) -> bytes:
            """A file that inspect_run or submit wrote."""
            try:
                return self.tuning.run_file(run, file)
            except BadInput as error:
                raise ResourceError(str(error)) from None

        return server
