# Run by `make test-prometheus`. A DaemonSet is named for its case.
rule_files: [../../../../deploy/chart/files/alerts.yaml]
tests:
- name: a failover is quiet
  interval: 1m
  input_series:
  - series: rollcall_acting{pod="a"}
    values: 1x9 stale
  - series: rollcall_acting{pod="b"}
    values: 0x11 1x20
  promql_expr_test:
  - eval_time: 8m
    expr: count by (daemonset) (ALERTS{alertname="RollcallNoActingController", alertstate="firing"})
    exp_samples: []
  - eval_time: 11m
    expr: count by (daemonset) (ALERTS{alertname="RollcallNoActingController", alertstate="firing"})
    exp_samples: []
  - eval_time: 20m
    expr: count by (daemonset) (ALERTS{alertname="RollcallNoActingController", alertstate="firing"})
    exp_samples: []

- name: no replica acts
  interval: 1m
  input_series:
  - series: rollcall_acting{pod="a"}
    values: 1x9 0x20
  - series: rollcall_acting{pod="b"}
    values: 0x30
  promql_expr_test:
  - eval_time: 14m
    expr: count by (daemonset) (ALERTS{alertname="RollcallNoActingController", alertstate="firing"})
    exp_samples: []
  - eval_time: 16m
    expr: count by (daemonset) (ALERTS{alertname="RollcallNoActingController", alertstate="firing"})
    exp_samples:
    - {labels: '{}', value: 1}

- name: no replica is left to scrape
  interval: 1m
  input_series:
  - series: rollcall_acting{pod="a"}
    values: 1x9 stale
  promql_expr_test:
  - eval_time: 14m
    expr: count by (daemonset) (ALERTS{alertname="RollcallNoActingController", alertstate="firing"})
    exp_samples: []
  - eval_time: 16m
    expr: count by (daemonset) (ALERTS{alertname="RollcallNoActingController", alertstate="firing"})
    exp_samples:
    - {labels: '{}', value: 1}

- name: one cluster's controller does not cover for another's
  interval: 1m
  input_series:
  - series: rollcall_acting{cluster="a"}
    values: 1x10
  - series: rollcall_acting{cluster="b"}
    values: 0x10
  promql_expr_test:
  - eval_time: 6m
    expr: count by (daemonset) (ALERTS{alertname="RollcallNoActingController", alertstate="firing"})
    exp_samples:
    - {labels: '{}', value: 1}

- name: stalled rollouts
  interval: 1m
  input_series:
  - series: rollcall_daemonset_desired_nodes{daemonset_namespace="net", daemonset="stuck"}
    values: 100x60
  - series: rollcall_daemonset_updated_nodes{daemonset_namespace="net", daemonset="stuck"}
    values: 100 1 2 3x57
  - series: rollcall_daemonset_info{daemonset_namespace="net", daemonset="stuck", strategy="RollingUpdate"}
    values: 1x60
  - series: rollcall_daemonset_desired_nodes{daemonset_namespace="net", daemonset="stuck-under-a-policy"}
    values: 100x60
  - series: rollcall_daemonset_updated_nodes{daemonset_namespace="net", daemonset="stuck-under-a-policy"}
    values: 100 1 2 3x57
  - series: rollcall_daemonset_info{daemonset_namespace="net", daemonset="stuck-under-a-policy", strategy="OnDelete"}
    values: 1x60
  - series: rollcall_rollout_info{daemonset_namespace="net", daemonset="stuck-under-a-policy", reason="Updating"}
    values: 1x60
  - series: rollcall_daemonset_desired_nodes{daemonset_namespace="net", daemonset="blocked"}
    values: 100x60
  - series: rollcall_daemonset_updated_nodes{daemonset_namespace="net", daemonset="blocked"}
    values: 100 1 2 3x57
  - series: rollcall_daemonset_info{daemonset_namespace="net", daemonset="blocked", strategy="RollingUpdate"}
    values: 1x60
  - series: rollcall_rollout_info{daemonset_namespace="net", daemonset="blocked", reason="GateUnknown"}
    values: 1x60
  - series: rollcall_rollout_info{daemonset_namespace="net", daemonset="unproven", reason="Unproven"}
    values: 1x60
  - series: rollcall_daemonset_desired_nodes{daemonset_namespace="net", daemonset="slow"}
    values: 100x60
  - series: rollcall_daemonset_updated_nodes{daemonset_namespace="net", daemonset="slow"}
    values: 0+1x60
  - series: rollcall_daemonset_info{daemonset_namespace="net", daemonset="slow", strategy="RollingUpdate"}
    values: 1x60
  - series: rollcall_daemonset_desired_nodes{daemonset_namespace="net", daemonset="done"}
    values: 100x60
  - series: rollcall_daemonset_updated_nodes{daemonset_namespace="net", daemonset="done"}
    values: 100x60
  - series: rollcall_daemonset_info{daemonset_namespace="net", daemonset="done", strategy="RollingUpdate"}
    values: 1x60
  - series: rollcall_daemonset_desired_nodes{daemonset_namespace="net", daemonset="left-on-delete"}
    values: 100x60
  - series: rollcall_daemonset_updated_nodes{daemonset_namespace="net", daemonset="left-on-delete"}
    values: 100 1 2 3x57
  - series: rollcall_daemonset_info{daemonset_namespace="net", daemonset="left-on-delete", strategy="OnDelete"}
    values: 1x60
  - series: rollcall_daemonset_desired_nodes{daemonset_namespace="net", daemonset="soaking"}
    values: 100x60
  - series: rollcall_daemonset_updated_nodes{daemonset_namespace="net", daemonset="soaking"}
    values: 100 1 2 3x57
  - series: rollcall_daemonset_info{daemonset_namespace="net", daemonset="soaking", strategy="RollingUpdate"}
    values: 1x60
  - series: rollcall_rollout_info{daemonset_namespace="net", daemonset="soaking", reason="Soaking"}
    values: 1x60
  - series: rollcall_daemonset_desired_nodes{daemonset_namespace="net", daemonset="paused"}
    values: 100x60
  - series: rollcall_daemonset_updated_nodes{daemonset_namespace="net", daemonset="paused"}
    values: 100 1 2 3x57
  - series: rollcall_daemonset_info{daemonset_namespace="net", daemonset="paused", strategy="RollingUpdate"}
    values: 1x60
  - series: rollcall_rollout_info{daemonset_namespace="net", daemonset="paused", reason="Paused"}
    values: 1x60
  - series: rollcall_daemonset_desired_nodes{daemonset_namespace="net", daemonset="awaiting-approval"}
    values: 100x60
  - series: rollcall_daemonset_updated_nodes{daemonset_namespace="net", daemonset="awaiting-approval"}
    values: 100 1 2 3x57
  - series: rollcall_daemonset_info{daemonset_namespace="net", daemonset="awaiting-approval", strategy="RollingUpdate"}
    values: 1x60
  - series: rollcall_rollout_info{daemonset_namespace="net", daemonset="awaiting-approval", reason="AwaitingApproval"}
    values: 1x60
  promql_expr_test:
  - eval_time: 14m
    expr: count by (daemonset) (ALERTS{alertname="RollcallRolloutStalled", alertstate="firing"})
    exp_samples: []
  - eval_time: 25m
    expr: count by (daemonset) (ALERTS{alertname="RollcallRolloutStalled", alertstate="firing"})
    exp_samples:
    - {labels: '{daemonset="blocked"}', value: 1}
    - {labels: '{daemonset="unproven"}', value: 1}
  - eval_time: 40m
    expr: count by (daemonset) (ALERTS{alertname="RollcallRolloutStalled", alertstate="firing"})
    exp_samples:
    - {labels: '{daemonset="blocked"}', value: 1}
    - {labels: '{daemonset="unproven"}', value: 1}
    - {labels: '{daemonset="stuck"}', value: 1}
    - {labels: '{daemonset="stuck-under-a-policy"}', value: 1}

- name: nodes that come and go are no progress, and a rollback moves the other way
  interval: 1m
  input_series:
  - series: rollcall_daemonset_desired_nodes{daemonset_namespace="net", daemonset="joined"}
    values: 100x9 101x9 102x9 103x9 104x9
  - series: rollcall_daemonset_updated_nodes{daemonset_namespace="net", daemonset="joined"}
    values: 1x9 2x9 3x9 4x9 5x9
  - series: rollcall_daemonset_info{daemonset_namespace="net", daemonset="joined", strategy="RollingUpdate"}
    values: 1x49
  - series: rollcall_daemonset_desired_nodes{daemonset_namespace="net", daemonset="shrunk"}
    values: 100x9 99x9 98x9 97x9 96x9
  - series: rollcall_daemonset_updated_nodes{daemonset_namespace="net", daemonset="shrunk"}
    values: 50x9 49x9 48x9 47x9 46x9
  - series: rollcall_daemonset_info{daemonset_namespace="net", daemonset="shrunk", strategy="RollingUpdate"}
    values: 1x49
  - series: rollcall_daemonset_desired_nodes{daemonset_namespace="net", daemonset="joined-and-moving"}
    values: 100+1x49
  - series: rollcall_daemonset_updated_nodes{daemonset_namespace="net", daemonset="joined-and-moving"}
    values: 0+2x49
  - series: rollcall_daemonset_info{daemonset_namespace="net", daemonset="joined-and-moving", strategy="RollingUpdate"}
    values: 1x49
  - series: rollcall_daemonset_desired_nodes{daemonset_namespace="net", daemonset="returning"}
    values: 100x49
  - series: rollcall_daemonset_updated_nodes{daemonset_namespace="net", daemonset="returning"}
    values: 60-1x49
  - series: rollcall_rollout_info{daemonset_namespace="net", daemonset="returning", reason="RollingBack"}
    values: 1x49
  - series: rollcall_daemonset_desired_nodes{daemonset_namespace="net", daemonset="undoing"}
    values: 100x49
  - series: rollcall_daemonset_updated_nodes{daemonset_namespace="net", daemonset="undoing"}
    values: 40+1x49
  - series: rollcall_rollout_info{daemonset_namespace="net", daemonset="undoing", reason="RollingBack"}
    values: 1x49
  - series: rollcall_daemonset_desired_nodes{daemonset_namespace="net", daemonset="stuck-returning"}
    values: 100x9 101x9 102x9 103x9 104x9
  - series: rollcall_daemonset_updated_nodes{daemonset_namespace="net", daemonset="stuck-returning"}
    values: 60x49
  - series: rollcall_rollout_info{daemonset_namespace="net", daemonset="stuck-returning", reason="RollingBack"}
    values: 1x49
  promql_expr_test:
  - eval_time: 45m
    expr: count by (daemonset) (ALERTS{alertname="RollcallRolloutStalled", alertstate="firing"})
    exp_samples:
    - {labels: '{daemonset="joined"}', value: 1}
    - {labels: '{daemonset="shrunk"}', value: 1}
    - {labels: '{daemonset="stuck-returning"}', value: 1}

- name: a halt, until it is retried
  interval: 1m
  input_series:
  - series: rollcall_rollout_phase{daemonset_namespace="net", daemonset="halted", phase="Halted"}
    values: 0x4 1x9 0x5
  - series: rollcall_rollout_phase{daemonset_namespace="net", daemonset="paused", phase="Halted"}
    values: 0x20
  - series: rollcall_rollout_phase{daemonset_namespace="net", daemonset="paused", phase="Paused"}
    values: 1x20
  promql_expr_test:
  - eval_time: 4m
    expr: count by (daemonset) (ALERTS{alertname="RollcallRolloutHalted", alertstate="firing"})
    exp_samples: []
  - eval_time: 7m
    expr: count by (daemonset) (ALERTS{alertname="RollcallRolloutHalted", alertstate="firing"})
    exp_samples:
    - {labels: '{daemonset="halted"}', value: 1}
  - eval_time: 16m
    expr: count by (daemonset) (ALERTS{alertname="RollcallRolloutHalted", alertstate="firing"})
    exp_samples: []

- name: a rollback, from its start until the next release
  interval: 1m
  input_series:
  - series: rollcall_rollout_info{daemonset_namespace="net", daemonset="failed", reason="Updating"}
    values: 1x4 stale
  - series: rollcall_rollout_info{daemonset_namespace="net", daemonset="failed", reason="RollingBack"}
    values: _x5 1x4 stale
  - series: rollcall_rollout_phase{daemonset_namespace="net", daemonset="failed", phase="RolledBack"}
    values: 0x9 1x9 0x5
  - series: rollcall_rollout_phase{daemonset_namespace="net", daemonset="well", phase="RolledBack"}
    values: 0x25
  - series: rollcall_rollout_info{daemonset_namespace="net", daemonset="well", reason="UpToDate"}
    values: 1x25
  promql_expr_test:
  - eval_time: 4m
    expr: count by (daemonset) (ALERTS{alertname="RollcallRolledBack", alertstate="firing"})
    exp_samples: []
  - eval_time: 7m
    expr: count by (daemonset) (ALERTS{alertname="RollcallRolledBack", alertstate="firing"})
    exp_samples:
    - {labels: '{daemonset="failed"}', value: 1}
  - eval_time: 10m
    expr: count by (daemonset) (ALERTS{alertname="RollcallRolledBack", alertstate="firing"})
    exp_samples:
    - {labels: '{daemonset="failed"}', value: 1}
  - eval_time: 21m
    expr: count by (daemonset) (ALERTS{alertname="RollcallRolledBack", alertstate="firing"})
    exp_samples: []

- name: held removals
  interval: 1m
  input_series:
  - series: rollcall_held_removals{daemonset_namespace="net", daemonset="held"}
    values: 0 7x20
  - series: rollcall_held_removals{daemonset_namespace="net", daemonset="approved"}
    values: 0 7x3 0x20
  promql_expr_test:
  - eval_time: 4m
    expr: count by (daemonset) (ALERTS{alertname="RollcallRemovalsHeld", alertstate="firing"})
    exp_samples: []
  - eval_time: 7m
    expr: count by (daemonset) (ALERTS{alertname="RollcallRemovalsHeld", alertstate="firing"})
    exp_samples:
    - {labels: '{daemonset="held"}', value: 1}

- name: missing coverage
  interval: 1m
  input_series:
  - series: rollcall_daemonset_nodes{daemonset_namespace="net", daemonset="missing", state="Missing"}
    values: 0 2x20
  - series: rollcall_daemonset_nodes{daemonset_namespace="net", daemonset="missing", state="Failing"}
    values: 0x21
  - series: rollcall_daemonset_nodes{daemonset_namespace="net", daemonset="evicted-and-refused", state="Failing"}
    values: 0 1x7 0x20
  - series: rollcall_daemonset_nodes{daemonset_namespace="net", daemonset="evicted-and-refused", state="Missing"}
    values: 0x8 1x20
  - series: rollcall_daemonset_nodes{daemonset_namespace="net", daemonset="mended", state="Unschedulable"}
    values: 0 1x5 0x20
  - series: rollcall_daemonset_nodes{daemonset_namespace="net", daemonset="rolling", state="Starting"}
    values: 3x21
  - series: rollcall_daemonset_desired_nodes{daemonset_namespace="net", daemonset="rolling"}
    values: 100x21
  - series: rollcall_daemonset_updated_nodes{daemonset_namespace="net", daemonset="rolling"}
    values: 0+3x21
  - series: rollcall_daemonset_nodes{daemonset_namespace="net", daemonset="down", state="NodeDown"}
    values: 3x21
  promql_expr_test:
  - eval_time: 14m
    expr: count by (daemonset) (ALERTS{alertname="RollcallCoverageMissing", alertstate="firing"})
    exp_samples: []
  - eval_time: 17m
    expr: count by (daemonset) (ALERTS{alertname="RollcallCoverageMissing", alertstate="firing"})
    exp_samples:
    - {labels: '{daemonset="missing"}', value: 1}
    - {labels: '{daemonset="evicted-and-refused"}', value: 1}

- name: pods that never finish starting or terminating
  interval: 1m
  input_series:
  - series: rollcall_daemonset_nodes{daemonset_namespace="net", daemonset="creating", state="Starting"}
    values: 0 1x40
  - series: rollcall_daemonset_desired_nodes{daemonset_namespace="net", daemonset="creating"}
    values: 100+1x41
  - series: rollcall_daemonset_updated_nodes{daemonset_namespace="net", daemonset="creating"}
    values: 100+1x41
  - series: rollcall_daemonset_nodes{daemonset_namespace="net", daemonset="terminating", state="Terminating"}
    values: 0 1x40
  - series: rollcall_daemonset_desired_nodes{daemonset_namespace="net", daemonset="terminating"}
    values: 100x41
  - series: rollcall_daemonset_updated_nodes{daemonset_namespace="net", daemonset="terminating"}
    values: 100x41
  - series: rollcall_daemonset_nodes{daemonset_namespace="net", daemonset="started", state="Starting"}
    values: 0 1x9 0x30
  - series: rollcall_daemonset_nodes{daemonset_namespace="net", daemonset="stopped-rolling", state="Starting"}
    values: 1x41
  - series: rollcall_daemonset_desired_nodes{daemonset_namespace="net", daemonset="stopped-rolling"}
    values: 100x41
  - series: rollcall_daemonset_updated_nodes{daemonset_namespace="net", daemonset="stopped-rolling"}
    values: 0+1x5 5x35
  - series: rollcall_daemonset_nodes{daemonset_namespace="net", daemonset="returning", state="Starting"}
    values: 1x41
  - series: rollcall_daemonset_desired_nodes{daemonset_namespace="net", daemonset="returning"}
    values: 100x41
  - series: rollcall_daemonset_updated_nodes{daemonset_namespace="net", daemonset="returning"}
    values: 60-1x41
  - series: rollcall_rollout_info{daemonset_namespace="net", daemonset="returning", reason="RollingBack"}
    values: 1x41
  - series: rollcall_daemonset_nodes{daemonset_namespace="net", daemonset="failing-while-rolling", state="Failing"}
    values: 0 1x40
  - series: rollcall_daemonset_desired_nodes{daemonset_namespace="net", daemonset="failing-while-rolling"}
    values: 100x41
  - series: rollcall_daemonset_updated_nodes{daemonset_namespace="net", daemonset="failing-while-rolling"}
    values: 0+1x41
  promql_expr_test:
  - eval_time: 14m
    expr: count by (daemonset) (ALERTS{alertname="RollcallCoverageMissing", alertstate="firing"})
    exp_samples: []
  - eval_time: 17m
    expr: count by (daemonset) (ALERTS{alertname="RollcallCoverageMissing", alertstate="firing"})
    exp_samples:
    - {labels: '{daemonset="creating"}', value: 1}
    - {labels: '{daemonset="terminating"}', value: 1}
    - {labels: '{daemonset="failing-while-rolling"}', value: 1}
  - eval_time: 40m
    expr: count by (daemonset) (ALERTS{alertname="RollcallCoverageMissing", alertstate="firing"})
    exp_samples:
    - {labels: '{daemonset="creating"}', value: 1}
    - {labels: '{daemonset="terminating"}', value: 1}
    - {labels: '{daemonset="failing-while-rolling"}', value: 1}
    - {labels: '{daemonset="stopped-rolling"}', value: 1}

- name: one failed write of the record is quiet
  interval: 1m
  input_series:
  - series: rollcall_deletion_log_failures_total
    values: 0 1x30
  promql_expr_test:
  - eval_time: 3m
    expr: count by (daemonset) (ALERTS{alertname="RollcallDeletionRecordFailing", alertstate="firing"})
    exp_samples: []
  - eval_time: 20m
    expr: count by (daemonset) (ALERTS{alertname="RollcallDeletionRecordFailing", alertstate="firing"})
    exp_samples: []

- name: the record keeps failing
  interval: 1m
  input_series:
  - series: rollcall_deletion_log_failures_total
    values: 0+4x30
  promql_expr_test:
  - eval_time: 10m
    expr: count by (daemonset) (ALERTS{alertname="RollcallDeletionRecordFailing", alertstate="firing"})
    exp_samples: []
  - eval_time: 20m
    expr: count by (daemonset) (ALERTS{alertname="RollcallDeletionRecordFailing", alertstate="firing"})
    exp_samples:
    - {labels: '{}', value: 1}

- name: an alert has the DaemonSet's namespace, and counts once while two replicas overlap
  interval: 1m
  input_series:
  - series: rollcall_daemonset_nodes{daemonset_namespace="net", daemonset="agent", state="Missing", namespace="kube-system", pod="a"}
    values: 2x20
  - series: rollcall_daemonset_nodes{daemonset_namespace="net", daemonset="agent", state="Failing", namespace="kube-system", pod="a"}
    values: 1x20
  - series: rollcall_daemonset_nodes{daemonset_namespace="net", daemonset="agent", state="Missing", namespace="kube-system", pod="b"}
    values: 2x20
  alert_rule_test:
  - eval_time: 16m
    alertname: RollcallCoverageMissing
    exp_alerts:
    - exp_labels: {severity: warning, namespace: net, daemonset_namespace: net, daemonset: agent}
      exp_annotations:
        summary: Nodes lack a working daemon.
        description: "Nodes whose pod is missing, failing, stuck or does not fit: 3. Run `rollcall explain -n net ds/agent`."

- name: unguarded DaemonSets
  interval: 1m
  input_series:
  - {series: 'rollcall_daemonset_guarded{daemonset_namespace="net", daemonset="guarded", reason="GuardProved"}', values: 1x20}
  - {series: 'rollcall_daemonset_guarded{daemonset_namespace="net", daemonset="missing", reason="GuardMissing"}', values: 0x20}
  - {series: 'rollcall_daemonset_guarded{daemonset_namespace="net", daemonset="fallback", reason="GuardMissing"}', values: 0x20}
  - {series: 'rollcall_daemonset_info{daemonset_namespace="net", daemonset="fallback", strategy="OnDelete"}', values: 1x20}
  - {series: 'rollcall_daemonset_guarded{daemonset_namespace="net", daemonset="uncovered", reason="NoPolicy"}', values: 0x20}
  - {series: 'rollcall_daemonset_guarded{daemonset_namespace="net", daemonset="opted-out", reason="OptedOut"}', values: 0x20}
  - {series: 'rollcall_daemonset_guarded{daemonset_namespace="net", daemonset="by-hand", reason="OnDelete"}', values: 0x20}
  - {series: 'rollcall_daemonset_info{daemonset_namespace="net", daemonset="by-hand", strategy="OnDelete"}', values: 1x20}
  - {series: 'rollcall_daemonset_guarded{daemonset_namespace="net", daemonset="empty", reason="NoPods"}', values: 0x20}
  - {series: 'rollcall_rollout_info{daemonset_namespace="net", daemonset="empty", reason="InvalidPolicy"}', values: 1x20}
  - {series: 'rollcall_daemonset_held_back{daemonset_namespace="net", daemonset="uncovered"}', values: 1x20}
  - {series: 'rollcall_daemonset_held_back{daemonset_namespace="net", daemonset="guarded"}', values: 0x20}
  promql_expr_test:
  - eval_time: 16m
    expr: count by (alertname, daemonset, reason) (ALERTS{daemonset!="", alertstate="firing"})
    exp_samples:
    - {labels: '{alertname="RollcallUnguarded", daemonset="missing", reason="GuardMissing"}', value: 1}
    - {labels: '{alertname="RollcallNotCovered", daemonset="fallback", reason="GuardMissing"}', value: 1}
    - {labels: '{alertname="RollcallNotCovered", daemonset="uncovered", reason="NoPolicy"}', value: 1}
    - {labels: '{alertname="RollcallHeldBack", daemonset="uncovered"}', value: 1}
