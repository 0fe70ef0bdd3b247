# promtool test rules deploy/alerts.test.yaml
rule_files:
  - alerts.yaml

tests:
  - name: a takeover is no outage, but two standbys are
    interval: 1m
    input_series:
      - series: moji_relay_active{instance="a"}
        values: 1 1 0x10
      - series: moji_relay_active{instance="b"}
        values: 0 0 0 1 1 0x7
    alert_rule_test:
      - eval_time: 2m
        alertname: MojiRelayNotActive
      - eval_time: 4m
        alertname: MojiRelayNotActive
      - eval_time: 7m
        alertname: MojiRelayNotActive
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: No relay is active, so no meeting is relayed.

  - name: a source that moves is no outage, but one that nobody takes is
    interval: 1m
    input_series:
      - series: moji_relay_active{instance="a"}
        values: 1x8 0x3
      - series: moji_relay_source_held{instance="a",source="team"}
        values: 1 1 0x10
      - series: moji_relay_source_held{instance="b",source="team"}
        values: 0 0 0 1 1 0x7
    alert_rule_test:
      - eval_time: 2m
        alertname: MojiRelaySourceUnheld
      - eval_time: 4m
        alertname: MojiRelaySourceUnheld
      - eval_time: 7m
        alertname: MojiRelaySourceUnheld
        exp_alerts:
          - exp_labels: { severity: critical, source: team }
            exp_annotations:
              summary: No relay holds source team. Run moji-relay status.
      # MojiRelayNotActive speaks for all sources.
      - eval_time: 11m
        alertname: MojiRelaySourceUnheld

  - name: configs may differ during a rollout, but not for long
    interval: 1m
    input_series:
      - series: moji_relay_configs_differ{instance="a"}
        values: 0 1 1 0 1x7
      - series: moji_relay_configs_differ{instance="b"}
        values: 0 1 1 0 1x7
    alert_rule_test:
      - eval_time: 2m
        alertname: MojiRelayConfigsDiffer
      - eval_time: 10m
        alertname: MojiRelayConfigsDiffer
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: The relays have different configs. Make them the same, and reload.

  - name: one replica is down and another has no store
    interval: 1m
    input_series:
      - series: up{job="moji-relay",instance="a"}
        values: 0x10
      - series: moji_relay_store_up{instance="b"}
        values: 1 0 1 0x7
    alert_rule_test:
      - eval_time: 1m
        alertname: MojiRelayStoreFailing
      - eval_time: 5m
        alertname: MojiRelayStoreFailing
        exp_alerts:
          - exp_labels: { severity: critical, instance: b }
            exp_annotations:
              summary: b cannot use its store. Its log has the cause.
      - eval_time: 6m
        alertname: MojiRelayReplicaDown
        exp_alerts:
          - exp_labels: { severity: warning, job: moji-relay, instance: a }
            exp_annotations:
              summary: a does not answer.

  - name: only what is parked or failing is named
    interval: 1m
    input_series:
      - series: moji_relay_source_parked{source="a"}
        values: 1x15
      - series: moji_relay_source_parked{source="b"}
        values: 0x15
      - series: moji_relay_source_failing{source="b"}
        values: 1x15
      - series: moji_relay_destination_parked{destination="c"}
        values: 1x15
      - series: moji_relay_destination_failing{destination="d"}
        values: 1x15
    alert_rule_test:
      - eval_time: 3m
        alertname: MojiRelaySourceParked
        exp_alerts:
          - exp_labels: { severity: critical, source: a }
            exp_annotations:
              summary: Source a needs a person. Run moji-relay status.
      - eval_time: 3m
        alertname: MojiRelayDestinationParked
        exp_alerts:
          - exp_labels: { severity: critical, destination: c }
            exp_annotations:
              summary: Destination c needs a person. Run moji-relay status.
      - eval_time: 9m
        alertname: MojiRelayDestinationFailing
      - eval_time: 11m
        alertname: MojiRelaySourceFailing
        exp_alerts:
          - exp_labels: { severity: warning, source: b }
            exp_annotations:
              summary: Source b cannot list its sessions.
      - eval_time: 11m
        alertname: MojiRelayDestinationFailing
        exp_alerts:
          - exp_labels: { severity: warning, destination: d }
            exp_annotations:
              summary: Requests to destination d keep failing.

  - name: a session waits for a slot
    interval: 1m
    input_series:
      - series: moji_relay_sessions{source="a",state="connected"}
        values: 1x10
      - series: moji_relay_sessions{source="b",state="waiting"}
        values: 1x10
    alert_rule_test:
      - eval_time: 6m
        alertname: MojiRelaySessionUnheard
        exp_alerts:
          - exp_labels: { severity: warning, source: b }
            exp_annotations:
              summary: A live session of b is not being listened to.

  - name: a backlog that moves, or that another alert explains, is not stuck
    interval: 1m
    input_series:
      - series: moji_relay_backlog_lines{destination="busy"}
        values: 5x15
      - series: moji_relay_requests_total{destination="busy",outcome="ok"}
        values: 0+12x15
      - series: moji_relay_backlog_lines{destination="parked"}
        values: 5x15
      - series: moji_relay_destination_parked{destination="parked"}
        values: 1x15
      - series: moji_relay_backlog_lines{destination="stuck"}
        values: 5x15
      - series: moji_relay_requests_total{destination="stuck",outcome="ok"}
        values: 7x15
    alert_rule_test:
      - eval_time: 12m
        alertname: MojiRelayBacklogStuck
        exp_alerts:
          - exp_labels: { severity: warning, destination: stuck }
            exp_annotations:
              summary: Destination stuck has a backlog and sends nothing.

  - name: one platform lags
    interval: 1m
    input_series:
      - series: moji_relay_lag_seconds_bucket{adapter="slack",le="60.0"}
        values: 0+30x15
      - series: moji_relay_lag_seconds_bucket{adapter="slack",le="+Inf"}
        values: 0+30x15
      - series: moji_relay_lag_seconds_bucket{adapter="matrix",le="60.0"}
        values: 0+10x15
      - series: moji_relay_lag_seconds_bucket{adapter="matrix",le="120.0"}
        values: 0+30x15
      - series: moji_relay_lag_seconds_bucket{adapter="matrix",le="+Inf"}
        values: 0+30x15
    alert_rule_test:
      - eval_time: 14m
        alertname: MojiRelayLagging
        exp_alerts:
          - exp_labels: { severity: warning, adapter: matrix }
            exp_annotations:
              summary: Lines reach matrix more than a minute late.

  - name: an unreadable message is news for a while
    interval: 1m
    input_series:
      - series: moji_relay_rejected_messages_total{source="a"}
        values: 3 3 4x25
    alert_rule_test:
      - eval_time: 1m
        alertname: MojiRelayUnreadableMessages
      - eval_time: 3m
        alertname: MojiRelayUnreadableMessages
        exp_alerts:
          - exp_labels: { severity: warning, source: a }
            exp_annotations:
              summary: Source a sent something that the relay cannot read.
      - eval_time: 20m
        alertname: MojiRelayUnreadableMessages
