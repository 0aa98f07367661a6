from flows.terminal.executions import ExecutionActions


class Command(ExecutionActions):
    help = "Run, check, import and export flows, and follow their executions."
