# Every web process reports the whole installation, so these rules take the maximum over instances and never the sum.
groups:
  - name: qadra
    rules:
      - alert: QadraDown
        expr: max(up{job="qadra"}) == 0 or absent(up{job="qadra"})
        for: 2m
        labels: {severity: critical}
        annotations: {summary: No web process answers a scrape.}
      - alert: QadraNoWorker
        expr: max(qadra_workers) == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "No worker is alive, so no execution advances."}
      - alert: QadraWorkOverdue
        expr: max(qadra_overdue_seconds) > 60
        for: 5m
        labels: {severity: warning}
        annotations: {summary: Work waits over a minute for a worker.}
      - alert: QadraWorkersLost
        expr: max(increase(qadra_takeovers_total[15m])) > 5
        labels: {severity: warning}
        annotations: {summary: Executions keep being taken over from workers that died or froze.}
      - alert: QadraExecutionsFailing
        expr: |
          max(increase(qadra_executions_ended_total{status="failed"}[30m])) >= 5
          and max(increase(qadra_executions_ended_total{status="failed"}[30m]))
            > 0.2 * sum(max by (status) (increase(qadra_executions_ended_total[30m])))
        for: 5m
        labels: {severity: warning}
        annotations: {summary: Over a fifth of executions fail.}
      - alert: QadraApprovalWaiting
        expr: max(qadra_approvals_oldest_seconds) > 4 * 3600
        labels: {severity: info}
        annotations: {summary: An approval has waited over four hours.}
      - alert: QadraAgentFailing
        expr: |
          max by (agent) (increase(qadra_runs_total{status="failed"}[30m])) >= 5
          and max by (agent) (increase(qadra_runs_total{status="failed"}[30m]))
            > 0.2 * sum by (agent) (max by (agent, status) (increase(qadra_runs_total[30m])))
        for: 5m
        labels: {severity: warning}
        annotations: {summary: Over a fifth of an agent's runs fail.}
      - alert: QadraEvalsFailing
        expr: |
          max by (agent) (increase(qadra_evals_total{result="failed"}[2h])) >= 10
          and max by (agent) (increase(qadra_evals_total{result="failed"}[2h]))
            > 0.3 * sum by (agent) (max by (agent, result) (increase(qadra_evals_total[2h])))
        labels: {severity: info}
        annotations: {summary: Over three in ten of an agent's runs miss a step or meet an error.}
