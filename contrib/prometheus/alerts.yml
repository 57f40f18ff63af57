# Alerts for Lockstep. List this file under rule_files, and scrape each host's admin_listen:
#
#   scrape_configs:
#     - job_name: lockstep
#       static_configs:
#         - targets: ["127.0.0.1:9464"]
#
# Hosts are summed up by dropping "instance", so a label of your own keeps installations apart.
# Point runbook_url at wherever your team reads the manual.
groups:
  - name: lockstep
    rules:
      - alert: LockstepDown
        expr: up{job="lockstep"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer"
          runbook_url: file:///usr/share/doc/lockstep/docs/runbook.md#lockstep-is-down

      - alert: LockstepChildKeepsDying
        expr: increase(lockstep_child_restarts_total[15m]) > 3
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.role }} on {{ $labels.instance }} keeps dying"
          runbook_url: file:///usr/share/doc/lockstep/docs/runbook.md#a-child-keeps-dying

      - alert: LockstepDatabaseAway
        expr: lockstep_database_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot work on its database"
          runbook_url: file:///usr/share/doc/lockstep/docs/runbook.md#the-database-is-away

      - alert: LockstepEngineAway
        expr: lockstep_engine_up == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach the engine {{ $labels.engine }}"
          runbook_url: file:///usr/share/doc/lockstep/docs/runbook.md#an-engine-is-away

      - alert: LockstepBreakerOpen
        expr: lockstep_breaker_open == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Jobs of {{ $labels.job_type }} fail alike and are held back"
          runbook_url: file:///usr/share/doc/lockstep/docs/runbook.md#a-job-type-is-held-back

      - alert: LockstepIncidents
        expr: >-
          sum without (instance) (increase(lockstep_jobs_total{result="incident"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Jobs of {{ $labels.job_type }} have become incidents"
          runbook_url: file:///usr/share/doc/lockstep/docs/runbook.md#jobs-fail-or-become-incidents

      - alert: LockstepJobsFail
        expr: >-
          sum without (instance, result) (rate(lockstep_jobs_total{result="failed"}[5m]))
          / sum without (instance, result) (rate(lockstep_jobs_total[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the attempts at {{ $labels.job_type }} fail"
          runbook_url: file:///usr/share/doc/lockstep/docs/runbook.md#jobs-fail-or-become-incidents

      - alert: LockstepOutcomesRefused
        expr: >-
          sum without (instance) (increase(lockstep_engine_answers_total{answer="refused"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "The engine {{ $labels.engine }} refuses outcomes that are committed"
          runbook_url: file:///usr/share/doc/lockstep/docs/runbook.md#the-engine-refuses-an-outcome

      - alert: LockstepJobsSlow
        expr: >-
          histogram_quantile(0.95, sum without (instance)
          (rate(workflow_worker_db_transaction_duration_ms_bucket[5m]))) > 5000
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Transactions of {{ $labels.job_type }} take more than 5 s"
          runbook_url: file:///usr/share/doc/lockstep/docs/runbook.md#jobs-are-slow-or-deadlock

      - alert: LockstepDeadlocks
        expr: sum without (instance) (increase(workflow_worker_db_deadlock_total[15m])) > 10
        labels: {severity: warning}
        annotations:
          summary: "Jobs of {{ $labels.job_type }} deadlock"
          runbook_url: file:///usr/share/doc/lockstep/docs/runbook.md#jobs-are-slow-or-deadlock

      - alert: LockstepDeliveryFails
        expr: sum without (instance) (rate(workflow_outbox_publish_failure_total[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Events for {{ $labels.target }} keep failing"
          runbook_url: file:///usr/share/doc/lockstep/docs/runbook.md#events-do-not-leave

      - alert: LockstepOutboxGrows
        expr: >-
          max without (instance) (workflow_outbox_pending_total) > 1000
          and max without (instance) (deriv(workflow_outbox_pending_total[10m])) >= 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The outbox holds {{ $value }} events and does not shrink"
          runbook_url: file:///usr/share/doc/lockstep/docs/runbook.md#events-do-not-leave

      - alert: LockstepInboxGrows
        expr: >-
          max without (instance) (workflow_inbox_pending_total) > 1000
          and max without (instance) (deriv(workflow_inbox_pending_total[10m])) >= 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The inbox holds {{ $value }} events and does not shrink"
          runbook_url: file:///usr/share/doc/lockstep/docs/runbook.md#callbacks-have-no-effect

      - alert: LockstepSendersRefused
        expr: >-
          sum without (instance, code) (rate(lockstep_inbox_requests_total{code=~"401|5.."}[5m]))
          / sum without (instance, code) (rate(lockstep_inbox_requests_total[5m])) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the requests to {{ $labels.route }} are refused"
          runbook_url: file:///usr/share/doc/lockstep/docs/runbook.md#senders-are-refused

      - alert: LockstepCriticalFindings
        expr: max without (instance) (lockstep_findings_open{severity="critical"}) > 0
        labels: {severity: critical}
        annotations:
          summary: "Open findings of the kind {{ $labels.kind }}: {{ $value }}"
          runbook_url: file:///usr/share/doc/lockstep/docs/runbook.md#a-finding-is-open

      - alert: LockstepFindings
        expr: max without (instance) (lockstep_findings_open{severity="warning"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Open findings of the kind {{ $labels.kind }}: {{ $value }}"
          runbook_url: file:///usr/share/doc/lockstep/docs/runbook.md#a-finding-is-open

      - alert: LockstepReconcilerStalls
        expr: min without (instance) (lockstep_reconciler_pass_age_seconds) > 900
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "No pass has been complete for {{ $value | humanizeDuration }}"
          runbook_url: file:///usr/share/doc/lockstep/docs/runbook.md#the-reconciler-stalls
