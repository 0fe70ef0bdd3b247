# Prometheus alert rules. They expect the scrape job to be named "moji-relay", and one
# installation (a daemon, or the replicas of one database) in it.
groups:
  - name: moji-relay
    rules:
      - alert: MojiRelayNotActive
        expr: absent(moji_relay_active == 1)
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: No relay is active, so no meeting is relayed.
      - alert: MojiRelaySourceUnheld
        expr: max by (source) (moji_relay_source_held) == 0 and on () moji_relay_active == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "No relay holds source {{ $labels.source }}. Run moji-relay status."
      - alert: MojiRelayConfigsDiffer
        expr: max(moji_relay_configs_differ) == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The relays have different configs. Make them the same, and reload.
      - alert: MojiRelayReplicaDown
        expr: up{job="moji-relay"} == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} does not answer."
      - alert: MojiRelayStoreFailing
        expr: moji_relay_store_up == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} cannot use its store. Its log has the cause."
      - alert: MojiRelaySourceParked
        expr: moji_relay_source_parked == 1
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "Source {{ $labels.source }} needs a person. Run moji-relay status."
      - alert: MojiRelayDestinationParked
        expr: moji_relay_destination_parked == 1
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "Destination {{ $labels.destination }} needs a person. Run moji-relay status."
      - alert: MojiRelaySourceFailing
        expr: moji_relay_source_failing == 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Source {{ $labels.source }} cannot list its sessions."
      - alert: MojiRelayDestinationFailing
        expr: moji_relay_destination_failing == 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Requests to destination {{ $labels.destination }} keep failing."
      - alert: MojiRelaySessionUnheard
        expr: sum without (state) (moji_relay_sessions{state!="connected"}) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "A live session of {{ $labels.source }} is not being listened to."
      # A busy meeting often has a backlog. One that no request reduces is the fault.
      - alert: MojiRelayBacklogStuck
        expr: >-
          moji_relay_backlog_lines > 0
          unless ignoring (outcome) increase(moji_relay_requests_total{outcome="ok"}[5m]) > 0
          unless moji_relay_destination_parked == 1
          unless moji_relay_destination_failing == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Destination {{ $labels.destination }} has a backlog and sends nothing."
      - alert: MojiRelayLagging
        expr: histogram_quantile(0.95, rate(moji_relay_lag_seconds_bucket[5m])) > 60
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Lines reach {{ $labels.adapter }} more than a minute late."
      - alert: MojiRelayUnreadableMessages
        expr: increase(moji_relay_rejected_messages_total[15m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "Source {{ $labels.source }} sent something that the relay cannot read."
