# Run with "promtool test rules alerts.test.yml". Each case lists every alert that fires, so it
# also shows that its fault raises no other alert.
rule_files: [alerts.yml]

tests:
  - name: a blip of any kind raises nothing
    interval: 1m
    input_series:
      - {series: 'up{job="neardns", instance="a"}', values: 1x10 0 1x10}
      - {series: 'neardns_heartbeat_late_seconds{instance="a"}', values: 0x10 2 0x10}
      - {series: 'neardns_socket_drops_total{instance="a"}', values: 0x10 500x10}
      - {series: 'neardns_settings_refused{instance="a"}', values: 0x10 1 1 0x10}
      - {series: 'neardns_zone_up{instance="a", zone="."}', values: 1x10 0 1x10}
      - {series: 'neardns_zone_delayed_fetches_total{instance="a", zone="b."}', values: 0x10 9x10}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[20m])', eval_time: 20m, exp_samples: []}

  - name: a daemon is gone
    interval: 1m
    input_series:
      - {series: 'up{job="neardns", instance="a"}', values: 1x15}
      - {series: 'up{job="neardns", instance="b"}', values: 1x10 0x5}
      - {series: 'up{job="other", instance="c"}', values: 0x15}
    promql_expr_test:
      - expr: &firing sum without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="NeardnsGone", instance="b"}', value: 1}]

  - name: one node has failed open, and another is only paused
    interval: 1m
    input_series:
      - {series: 'up{job="neardns", instance="a"}', values: 1x15}
      - {series: 'neardns_node_not_intercepting{instance="a", reason="firewall"}', values: 1x15}
      - {series: 'neardns_node_not_intercepting{instance="a", reason="setup"}', values: 0x15}
      - {series: 'neardns_node_not_intercepting{instance="b", reason="paused"}', values: 1x15}
    promql_expr_test:
      - expr: *firing
        eval_time: 15m
        exp_samples: [{labels: '{alertname="NeardnsNotIntercepting", reason="firewall"}', value: 1}]

  - name: a policy keeps a pod from the cache
    interval: 1m
    input_series:
      - {series: 'up{job="neardns", instance="a"}', values: 1x20}
      - {series: 'neardns_node_left_to_service{instance="a", source="10.244.0.7"}', values: 1x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples: [{labels: '{alertname="NeardnsPodsLeftToService"}', value: 1}]

  - name: no daemon is scraped
    interval: 1m
    input_series:
      - {series: 'up{job="other", instance="c"}', values: 1x15}
    promql_expr_test:
      - expr: *firing
        eval_time: 15m
        exp_samples: [{labels: '{alertname="NeardnsNotScraped"}', value: 1}]

  - name: a loop stands still
    interval: 1m
    input_series:
      - &scraped {series: 'up{job="neardns", instance="a"}', values: 1x30}
      - {series: 'neardns_heartbeat_late_seconds{instance="a"}', values: 0.02x15}
      - {series: 'neardns_heartbeat_late_seconds{instance="b"}', values: 0x12 30+60x3}
    promql_expr_test:
      - expr: *firing
        eval_time: 15m
        exp_samples: [{labels: '{alertname="NeardnsLoopStalled", instance="b"}', value: 1}]

  - name: a loop is often late
    interval: 1m
    input_series:
      - *scraped
      - {series: 'neardns_loop_lag_seconds_bucket{instance="a", le="0.004096"}', values: 0+599x15}
      - {series: 'neardns_loop_lag_seconds_bucket{instance="a", le="0.131072"}', values: 0+600x15}
      - {series: 'neardns_loop_lag_seconds_bucket{instance="a", le="+Inf"}', values: 0+600x15}
      - {series: 'neardns_loop_lag_seconds_bucket{instance="b", le="0.004096"}', values: 0+570x15}
      - {series: 'neardns_loop_lag_seconds_bucket{instance="b", le="0.131072"}', values: 0+600x15}
      - {series: 'neardns_loop_lag_seconds_bucket{instance="b", le="+Inf"}', values: 0+600x15}
    promql_expr_test:
      - expr: *firing
        eval_time: 15m
        exp_samples: [{labels: '{alertname="NeardnsLoopLagging", instance="b"}', value: 1}]

  - name: a socket keeps overflowing
    interval: 1m
    input_series:
      - *scraped
      - {series: 'neardns_socket_drops_total{instance="a"}', values: 70x15}
      - {series: 'neardns_socket_drops_total{instance="b"}', values: 0+10x15}
    promql_expr_test:
      - expr: *firing
        eval_time: 15m
        exp_samples: [{labels: '{alertname="NeardnsSocketDrops", instance="b"}', value: 1}]

  - name: a bad file on two nodes is one alert
    interval: 1m
    input_series:
      - *scraped
      - {series: 'neardns_settings_refused{instance="a"}', values: 1x15}
      - {series: 'neardns_settings_refused{instance="b"}', values: 1x15}
    promql_expr_test:
      - expr: *firing
        eval_time: 15m
        exp_samples: [{labels: '{alertname="NeardnsSettingsRefused"}', value: 1}]

  - name: an outage of two zones on two nodes, with all its effects, is one alert
    interval: 1m
    input_series:
      - *scraped
      - {series: 'neardns_zone_up{instance="a", zone="."}', values: 0x15 1x15}
      - {series: 'neardns_zone_up{instance="a", zone="corp."}', values: 0x15 1x15}
      - {series: 'neardns_zone_up{instance="b", zone="."}', values: 0x15 1x15}
      - {series: 'neardns_zone_up{instance="b", zone="fine."}', values: 1x30}
      - {series: 'neardns_server_up{instance="a", zone=".", upstream="x"}', values: 0x15 1x15}
      - {series: 'neardns_server_up{instance="a", zone=".", upstream="y"}', values: 0x15 1x15}
      - {series: 'neardns_zone_queued_fetches{instance="a", zone="."}', values: 9x15 0x15}
      - {series: 'neardns_zone_client_refusals_total{instance="a", zone="."}', values: 0+9x15}
      - {series: 'neardns_zone_misses_total{instance="a", zone="."}', values: 0+9x15}
      - {series: 'neardns_zone_stale_answers_total{instance="a", zone="."}', values: 0+9x15}
      - {series: 'neardns_zone_fetches_total{instance="a", zone="."}', values: 0+9x15}
      - {series: 'neardns_zone_failed_fetches_total{instance="a", zone="."}', values: 0+9x15}
    promql_expr_test:
      - expr: count by (alertname) (count_over_time(ALERTS{alertstate="firing"}[30m]))
        eval_time: 30m
        exp_samples: [{labels: '{alertname="NeardnsZoneDown"}', value: 1}]
    alert_rule_test:
      - alertname: NeardnsZoneDown
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: >-
                2 node(s) have no working upstream, so only cached names resolve, in: . corp.
              next_step: >-
                "neardnsctl status" names the servers and their errors. Check them, and the network
                and firewall on the way. Leave neardnsd running: its cache is what still answers.

  - name: one of two servers is down, for two zones and two nodes
    interval: 1m
    input_series:
      - *scraped
      - &zone_is_up {series: 'neardns_zone_up{instance="a", zone="."}', values: 1x15}
      - {series: 'neardns_server_up{instance="a", zone=".", upstream="x"}', values: 0x15}
      - {series: 'neardns_server_up{instance="a", zone=".", upstream="y"}', values: 1x15}
      - {series: 'neardns_server_up{instance="a", zone="corp.", upstream="x"}', values: 0x15}
      - {series: 'neardns_server_up{instance="b", zone=".", upstream="x"}', values: 0x15}
    promql_expr_test:
      - expr: *firing
        eval_time: 15m
        exp_samples: [{labels: '{alertname="NeardnsUpstreamDown", upstream="x"}', value: 1}]

  - name: a queue is seen by a scrape, forms between scrapes, or overflows
    interval: 1m
    input_series:
      - *scraped
      - *zone_is_up
      - {series: 'neardns_zone_queued_fetches{instance="a", zone="."}', values: 40x15}
      - {series: 'neardns_zone_queued_fetches{instance="b", zone="."}', values: 40x15}
      - {series: 'neardns_zone_queued_fetches{instance="a", zone="fine."}', values: 0x15}
      - {series: 'neardns_zone_delayed_fetches_total{instance="a", zone="b."}', values: 0+9x15}
      - {series: 'neardns_zone_overload_refusals_total{instance="a", zone="c."}', values: 0+9x15}
    promql_expr_test:
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="NeardnsZoneQueueing", zone="."}', value: 1}
          - {labels: '{alertname="NeardnsZoneQueueing", zone="b."}', value: 1}
          - {labels: '{alertname="NeardnsZoneQueueing", zone="c."}', value: 1}

  - name: a client keeps exceeding its share
    interval: 1m
    input_series:
      - *scraped
      - *zone_is_up
      - {series: 'neardns_zone_client_refusals_total{instance="a", zone="."}', values: 0+9x15}
      - {series: 'neardns_zone_client_refusals_total{instance="a", zone="fine."}', values: 9x15}
    promql_expr_test:
      - expr: *firing
        eval_time: 15m
        exp_samples: [{labels: '{alertname="NeardnsNoisyClient", zone="."}', value: 1}]

  - name: a tenth of misses get stale data, but a hundredth is let pass
    interval: 1m
    input_series:
      - *scraped
      - *zone_is_up
      - {series: 'neardns_zone_misses_total{instance="a", zone="."}', values: 0+100x15}
      - {series: 'neardns_zone_stale_answers_total{instance="a", zone="."}', values: 0+10x15}
      - {series: 'neardns_zone_misses_total{instance="a", zone="fine."}', values: 0+100x15}
      - {series: 'neardns_zone_stale_answers_total{instance="a", zone="fine."}', values: 0+1x15}
    promql_expr_test:
      - expr: *firing
        eval_time: 15m
        exp_samples: [{labels: '{alertname="NeardnsServingStale", zone="."}', value: 1}]

  - name: a tenth of fetches fail, but a hundredth is let pass
    interval: 1m
    input_series:
      - *scraped
      - *zone_is_up
      - {series: 'neardns_zone_fetches_total{instance="a", zone="."}', values: 0+100x15}
      - {series: 'neardns_zone_failed_fetches_total{instance="a", zone="."}', values: 0+10x15}
      - {series: 'neardns_zone_fetches_total{instance="a", zone="fine."}', values: 0+100x15}
      - {series: 'neardns_zone_failed_fetches_total{instance="a", zone="fine."}', values: 0+1x15}
    promql_expr_test:
      - expr: *firing
        eval_time: 15m
        exp_samples: [{labels: '{alertname="NeardnsUpstreamFailing", zone="."}', value: 1}]

  - name: an upstream that is up leaves a tenth of misses unanswered
    interval: 1m
    input_series:
      - *scraped
      - *zone_is_up
      - {series: 'neardns_zone_misses_total{instance="a", zone="."}', values: 0+100x15}
      - {series: 'neardns_zone_failed_answers_total{instance="a", zone="."}', values: 0+10x15}
      - {series: 'neardns_zone_overload_refusals_total{instance="a", zone="."}', values: 0x15}
      - {series: 'neardns_zone_client_refusals_total{instance="a", zone="."}', values: 0x15}
      - {series: 'neardns_zone_misses_total{instance="a", zone="noisy."}', values: 0+100x15}
      - {series: 'neardns_zone_failed_answers_total{instance="a", zone="noisy."}', values: 0+10x15}
      - {series: 'neardns_zone_overload_refusals_total{instance="a", zone="noisy."}', values: 0x15}
      - {series: 'neardns_zone_client_refusals_total{instance="a", zone="noisy."}', values: 0+10x15}
    promql_expr_test:
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="NeardnsUpstreamFailing", zone="."}', value: 1}
          - {labels: '{alertname="NeardnsNoisyClient", zone="noisy."}', value: 1}
