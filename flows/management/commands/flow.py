from flows.terminal.replay_actions import ReplayActions


class Command(ReplayActions):
    help = "Run, check, test, import and export flows, and follow, retry and fork their executions."
