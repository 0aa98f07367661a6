from flows.terminal.publishing_actions import PublishingActions


class Command(PublishingActions):
    help = "Run, check, test, publish, import and export flows, and follow, retry and fork their executions."
