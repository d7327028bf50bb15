# Prometheus alert rules. They expect every process to be scraped under the job "olesa-webhooks".
groups:
  - name: olesa-webhooks
    rules:
      - alert: OlesaProcessDown
        expr: up{job="olesa-webhooks"} == 0 or absent(up{job="olesa-webhooks"})
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: A process does not answer its scrape.

      - alert: OlesaDependencyDown
        expr: olesa_dependency_up == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: '{{ $labels.instance }} cannot use its {{ $labels.dependency }}. Its log says why.'

      - alert: OlesaDatabaseRefusesWrites
        expr: max by (reason) (max_over_time(olesa_postgres_fault{reason!="unreachable"}[5m])) > 0
        labels: { severity: critical }
        annotations:
          summary: 'PostgreSQL is {{ $labels.reason }}, so reports get 503. Nothing accepted is lost.'

      - alert: OlesaDeliveriesStalled
        expr: max(olesa_oldest_due_seconds) > 60 and max(olesa_backlog{state="sending"}) == 0 unless sum(rate(olesa_attempts_total[2m])) > 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: Deliveries are due and no attempt is being made. Check that a worker runs on the same task queue.

      - alert: OlesaDeliveriesLate
        expr: max(olesa_oldest_due_seconds) > 60
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: A delivery has been due for over a minute. Either capacity is short, or one slow receiver is at its cap.

      - alert: OlesaEventsUnsent
        expr: max(olesa_oldest_unsent_seconds) > 300
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: An event has had no attempt for five minutes, though its receiver answered lately. The console lists the failing receivers.

      - alert: OlesaBacklogUnknown
        expr: absent(olesa_oldest_due_seconds)
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No process can read the backlog, so the alerts on it are blind. Their logs say why.

      - alert: OlesaOwnFaults
        expr: increase(olesa_own_faults_total[2m]) > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: '{{ $labels.instance }} keeps giving deliveries back. Nothing is lost. Its log says why.'

      - alert: OlesaEgressFailing
        expr: sum(rate(olesa_attempts_total{outcome=~"dns_error|connection_failed|timeout"}[5m])) / sum(rate(olesa_attempts_total[5m])) > 0.9 and sum(rate(olesa_attempts_total[5m])) > 0.1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Nearly no attempt reaches a receiver. Check our own outbound network, as its faults use up attempts.

      - alert: OlesaOldTransaction
        expr: max(olesa_oldest_transaction_seconds) > 7200
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: A transaction has been open for two hours, so the database only grows. Unless it is a backup, find it in pg_stat_activity and end it.

      - alert: OlesaPurgeLagging
        expr: max(olesa_purge_lag_seconds) > 21600
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: Deliveries are kept six hours past their retention. Check that a process with an API runs, and what its log says of the purge.
