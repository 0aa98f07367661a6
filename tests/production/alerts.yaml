rule_files: [../../deploy/prometheus/alerts.yaml]
tests:
  - name: an installation in trouble
    interval: 1m
    input_series:
      - {series: 'up{job="qadra"}', values: 0x40}
      - {series: qadra_workers, values: 0x40}
      - {series: qadra_overdue_seconds, values: 0+60x40}
      - {series: qadra_takeovers_total, values: 0+1x40}
      - {series: qadra_approvals_oldest_seconds, values: 20000x40}
      - {series: 'qadra_executions_ended_total{status="failed"}', values: 0+1x40}
      - {series: 'qadra_runs_total{agent="data",status="failed"}', values: 0+1x40}
      - {series: 'qadra_evals_total{agent="data",result="failed"}', values: 0+1x40}
    promql_expr_test:
      - expr: count(ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples: [{labels: "{}", value: 8}]
  - name: a healthy one, with a web process down and a few failures
    interval: 1m
    input_series:
      - {series: 'up{job="qadra",instance="a"}', values: 0x40}
      - {series: 'up{job="qadra",instance="b"}', values: 1x40}
      - {series: qadra_workers, values: 2x40}
      - {series: qadra_overdue_seconds, values: 1x40}
      - {series: 'qadra_executions_ended_total{status="failed"}', values: 0+1x40}
      - {series: 'qadra_executions_ended_total{status="completed"}', values: 0+20x40}
    promql_expr_test:
      - expr: count(ALERTS)
        eval_time: 40m
        exp_samples: []
