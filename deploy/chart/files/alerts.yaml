# Prometheus alerting rules for rollcall. docs/reference/monitoring.md says what to do about each.
# An alert about a DaemonSet carries that DaemonSet's namespace, for routing. A `cluster` label is kept if there is one.
groups:
- name: rollcall
  rules:
  - alert: RollcallNoActingController
    expr: max by (cluster) (rollcall_acting) == 0 or absent(rollcall_acting)
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: No rollcall controller is acting.
      description: >-
        No replica is scraped, none leads, or the leader stands by because the stock controller is on. Policies are not
        followed, guarded DaemonSets cannot be updated, and in replace mode new nodes may get no daemons. Run `rollcall doctor`.

  # Someone expects these to be protected, and they are not.
  - alert: RollcallUnguarded
    expr: |-
      max by (cluster, daemonset_namespace, daemonset, reason) (
        rollcall_daemonset_guarded{reason=~"GuardMissing|StockUserDiffers|GuardLifted|PodsUnmarked|NotFollowed|InvalidSelector"} == 0
        unless on (cluster, daemonset_namespace, daemonset) rollcall_daemonset_info{strategy="OnDelete"}
      )
    for: 5m
    labels: {severity: warning, namespace: "{{ $labels.daemonset_namespace }}"}
    annotations:
      summary: A DaemonSet is unguarded.
      description: >-
        A bad release of {{ $labels.daemonset_namespace }}/{{ $labels.daemonset }} would not be stopped ({{ $labels.reason }}).
        Run `rollcall doctor`.

  # These may be as intended. A DaemonSet that has no pods, is opted out, or is OnDelete with no policy raises neither alert.
  - alert: RollcallNotCovered
    expr: |-
      max by (cluster, daemonset_namespace, daemonset, reason) (
        rollcall_daemonset_guarded{reason=~"NoPolicy|NoRules"} == 0
        or rollcall_daemonset_guarded{reason=~"GuardMissing|StockUserDiffers|GuardLifted|PodsUnmarked|NotFollowed"} == 0
        and on (cluster, daemonset_namespace, daemonset) rollcall_daemonset_info{strategy="OnDelete"}
      )
    for: 15m
    labels: {severity: info, namespace: "{{ $labels.daemonset_namespace }}"}
    annotations:
      summary: A DaemonSet has no policy that protects it, or is paced only because it is OnDelete.
      description: >-
        {{ $labels.daemonset_namespace }}/{{ $labels.daemonset }} is unguarded ({{ $labels.reason }}). Run `rollcall doctor`.

  - alert: RollcallHeldBack
    expr: max by (cluster, daemonset_namespace, daemonset) (rollcall_daemonset_held_back) == 1
    for: 5m
    labels: {severity: warning, namespace: "{{ $labels.daemonset_namespace }}"}
    annotations:
      summary: A DaemonSet is held back, though no policy paces it any more.
      description: >-
        A failed template, or removals, stay held.
        Run `rollcall status -n {{ $labels.daemonset_namespace }} ds/{{ $labels.daemonset }}`.

  # A rollout moves when fewer nodes are left to update, which a joining node cannot fake; resets() counts the falls.
  # A rollback also moves when fewer nodes run the template.
  - alert: RollcallRolloutStalled
    expr: |-
      max by (cluster, daemonset_namespace, daemonset) (rollcall_rollout_info{
        reason=~"EmptyWave|NoMatchingNode|Unproven|SoakInterrupted|TooManyDown|CreationRefused|GateUnknown|InvalidPolicy|DependencyCycle|WebhookUnavailable|AwaitingStockController"
      } unless on (cluster, daemonset_namespace, daemonset) rollcall_daemonset_guarded{reason="NoPods"})
      or
      max by (cluster, daemonset_namespace, daemonset) (
        rollcall_daemonset_desired_nodes > rollcall_daemonset_updated_nodes
        and on (cluster, daemonset_namespace, daemonset) (
          rollcall_rollout_info{reason=~"Updating|RollingBack"}
          or rollcall_daemonset_info{strategy="RollingUpdate"} unless on (cluster, daemonset_namespace, daemonset) rollcall_rollout_info
        )
        unless on (cluster, daemonset_namespace, daemonset) (
          resets((rollcall_daemonset_desired_nodes - rollcall_daemonset_updated_nodes)[15m:1m]) > 0
          or resets(rollcall_daemonset_updated_nodes[15m]) > 0
          and on (cluster, daemonset_namespace, daemonset) rollcall_rollout_info{reason="RollingBack"}
        )
      )
    for: 15m
    labels: {severity: warning, namespace: "{{ $labels.daemonset_namespace }}"}
    annotations:
      summary: A DaemonSet's rollout is not moving.
      description: >-
        It has been blocked for 15 minutes, or has updated no node for 30.
        Run `rollcall status -n {{ $labels.daemonset_namespace }} ds/{{ $labels.daemonset }}`.

  - alert: RollcallRolloutHalted
    expr: max by (cluster, daemonset_namespace, daemonset) (rollcall_rollout_phase{phase="Halted"}) == 1
    for: 1m
    labels: {severity: warning, namespace: "{{ $labels.daemonset_namespace }}"}
    annotations:
      summary: A DaemonSet's rollout has failed and halted.
      description: >-
        Some nodes keep a revision that failed.
        Run `rollcall status -n {{ $labels.daemonset_namespace }} ds/{{ $labels.daemonset }}`.

  - alert: RollcallRolledBack
    expr: |-
      max by (cluster, daemonset_namespace, daemonset) (
        rollcall_rollout_phase{phase="RolledBack"} == 1 or rollcall_rollout_info{reason="RollingBack"}
      )
    for: 1m
    labels: {severity: warning, namespace: "{{ $labels.daemonset_namespace }}"}
    annotations:
      summary: A DaemonSet's rollout is being or has been rolled back.
      description: >-
        Its nodes return to the stable revision.
        Run `rollcall status -n {{ $labels.daemonset_namespace }} ds/{{ $labels.daemonset }}`.

  - alert: RollcallRemovalsHeld
    expr: max by (cluster, daemonset_namespace, daemonset) (rollcall_held_removals) > 0
    for: 5m
    labels: {severity: warning, namespace: "{{ $labels.daemonset_namespace }}"}
    annotations:
      summary: Removals of daemon pods wait for approval.
      description: >-
        Pods held past the policy's removal.limit: {{ $value }}.
        Run `rollcall explain -n {{ $labels.daemonset_namespace }} ds/{{ $labels.daemonset }}`.

  # Pods start and terminate all through a rollout, so those states count only while none moves, in the sense above.
  - alert: RollcallCoverageMissing
    expr: |-
      max by (cluster, daemonset_namespace, daemonset) (
        sum without (state) (
          rollcall_daemonset_nodes{state=~"Missing|Failing|Unschedulable"}
          or rollcall_daemonset_nodes{state=~"Starting|Terminating"}
          unless on (cluster, daemonset_namespace, daemonset) (
            resets((rollcall_daemonset_desired_nodes - rollcall_daemonset_updated_nodes)[15m:1m]) > 0
            or resets(rollcall_daemonset_updated_nodes[15m]) > 0
            and on (cluster, daemonset_namespace, daemonset) rollcall_rollout_info{reason="RollingBack"}
          )
        )
      ) > 0
    for: 15m
    labels: {severity: warning, namespace: "{{ $labels.daemonset_namespace }}"}
    annotations:
      summary: Nodes lack a working daemon.
      description: >-
        Nodes whose pod is missing, failing, stuck or does not fit: {{ $value }}.
        Run `rollcall explain -n {{ $labels.daemonset_namespace }} ds/{{ $labels.daemonset }}`.

  - alert: RollcallDeletionRecordFailing
    expr: sum by (cluster) (increase(rollcall_deletion_log_failures_total[5m])) > 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: rollcall cannot write its deletion record.
      description: Pods are not affected, but records wait in memory and may be lost. Run `rollcall doctor`.
