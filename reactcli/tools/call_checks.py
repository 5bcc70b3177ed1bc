"""The checks that every call passes before it runs: the flow, its arguments, the mode, rules and hooks."""

from dataclasses import replace

from reactcli.core.deadline import Deadline
from reactcli.core.errors import ToolError, suggest, unwrap_signals
from reactcli.core.messages import Call
from reactcli.tools.approval import CheckedCall, Rejection
from reactcli.tools.flow import NextStep
from reactcli.tools.function_tool import build_error_notices
from reactcli.tools.stubs import select_stub
from reactcli.tools.toolbox import Toolbox


class CallChecker:
    """A call may be checked again as earlier calls change things, but its hooks run only the first time."""

    def __init__(self, toolbox: Toolbox, deadline: Deadline) -> None:
        self._toolbox = toolbox
        self._deadline = deadline
        self._hook_decisions: dict[str, Rejection | bool] = {}  # by call id

    def check(self, call: Call, allowed: NextStep = NextStep()) -> CheckedCall | Rejection:
        """Return the validated call, or the reason why it may not run. The user is not asked yet."""
        checked = check_without_hooks(self._toolbox, call, allowed)
        if isinstance(checked, Rejection):
            return checked
        if call.id not in self._hook_decisions:
            self._hook_decisions[call.id] = self._toolbox.hooks.run_before_call(checked, self._deadline)
        decision = self._hook_decisions[call.id]
        if isinstance(decision, Rejection):
            return decision
        if decision is True:
            return replace(checked, approval=self._toolbox.gate.apply_hook_approval(checked))
        return checked


def check_without_hooks(
    toolbox: Toolbox, call: Call, allowed: NextStep = NextStep()
) -> CheckedCall | Rejection:
    try:
        _check_flow(toolbox, call, allowed)
        checked = validate_call(toolbox, call)
        if stubs := toolbox.workspace.stubs:
            checked = replace(checked, stub=select_stub(stubs, call, checked.tool))
        decision = toolbox.gate.apply_rules(checked)
    except ToolError as error:
        return Rejection(str(error), "failed")
    except Exception as error:  # a user's validator may raise anything
        notices = build_error_notices(error, toolbox.secrets)
        return Rejection(f"{type(error).__name__}: {error}", "failed", tuple(notices), error)
    if isinstance(decision, Rejection):
        return decision
    return replace(checked, approval=decision)


def validate_call(toolbox: Toolbox, call: Call) -> CheckedCall:
    tool = toolbox.tools[call.tool]
    with unwrap_signals():
        arguments = tool.validate(call.arguments)
    sandbox = toolbox.get_sandbox()
    return CheckedCall(call, tool, arguments, sandbox, tool.restriction(arguments, sandbox))


def _check_flow(toolbox: Toolbox, call: Call, allowed: NextStep) -> None:
    """Raise ToolError unless the call is well formed, and names a tool that the flow allows now."""
    if call.problem:
        raise ToolError(call.problem)
    if call.tool not in toolbox.tools:
        offered = ", ".join(tool.name for tool in toolbox.offered if allowed.allows(tool.name)) or "none"
        hint = suggest(call.tool, toolbox.tools)
        nearest = f" {hint}" if hint.endswith("?") else ""
        raise ToolError(f"Unknown tool {call.tool!r}.{nearest} The tools are: {offered}.")
    if not (allowed.allows(call.tool) or toolbox.is_attachment_tool(call.tool)):
        raise ToolError(f"Not run: {call.tool} is not allowed now. Allowed: {allowed}.")
