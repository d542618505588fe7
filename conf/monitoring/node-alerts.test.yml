# Run with "promtool test rules node-alerts.test.yml". Each case lists every alert that ever fires.
# The cases have 300 samples a minute, so a sum that grows by 0.3 is a mean of 1 ms.
rule_files: [node-alerts.yml]

tests:
  - name: 500 quick lookups a second raise nothing
    interval: 1m
    input_series:
      - &jobs {series: neardns_nodejs_pool_wait_seconds_count, values: 0+300x15}
      - &timers {series: neardns_nodejs_loop_lag_seconds_count, values: 0+300x15}
      - {series: neardns_nodejs_lookups_in_flight, values: 3x15}
      - {series: neardns_nodejs_lookup_seconds_count, values: 0+30000x15}
      - {series: neardns_nodejs_lookup_seconds_sum, values: 0+15x15}
      - {series: neardns_nodejs_pool_wait_seconds_sum, values: 0+0.03x15}
      - {series: neardns_nodejs_loop_lag_seconds_sum, values: 0+0.3x15}
    promql_expr_test:
      - expr: &fired count by (alertname) (count_over_time(ALERTS{alertstate="firing"}[15m]))
        eval_time: 15m
        exp_samples: []

  - name: a service that makes no lookups raises nothing
    interval: 1m
    input_series:
      - *jobs
      - *timers
      - {series: neardns_nodejs_lookups_in_flight, values: 0x15}
      - {series: neardns_nodejs_lookup_seconds_count, values: 0x15}
      - {series: neardns_nodejs_lookup_seconds_sum, values: 0x15}
      - {series: neardns_nodejs_pool_wait_seconds_sum, values: 0+0.03x15}
      - {series: neardns_nodejs_loop_lag_seconds_sum, values: 0+0.3x15}
    promql_expr_test:
      - expr: *fired
        eval_time: 15m
        exp_samples: []

  - name: one bad minute raises nothing
    interval: 1m
    input_series:
      - *jobs
      - *timers
      - {series: neardns_nodejs_lookups_in_flight, values: 0x5 900 0x9}
      - {series: neardns_nodejs_lookup_seconds_count, values: 0+30000x15}
      - {series: neardns_nodejs_lookup_seconds_sum, values: 0+15x5 60000+15x9}
      - {series: neardns_nodejs_pool_wait_seconds_sum, values: 0+0.03x5 600+0.03x9}
      - {series: neardns_nodejs_loop_lag_seconds_sum, values: 0+0.3x15}
    promql_expr_test:
      - expr: *fired
        eval_time: 15m
        exp_samples: []

  - name: a busy event loop is blamed on neither
    interval: 1m
    input_series:
      - *jobs
      - *timers
      - {series: neardns_nodejs_lookups_in_flight, values: 100x15}
      - {series: neardns_nodejs_lookup_seconds_count, values: 0+30000x15}
      - {series: neardns_nodejs_lookup_seconds_sum, values: 0+9000x15}
      - {series: neardns_nodejs_pool_wait_seconds_sum, values: 0+90x15}
      - {series: neardns_nodejs_loop_lag_seconds_sum, values: 0+45x15}
    promql_expr_test:
      - expr: *fired
        eval_time: 15m
        exp_samples: []

  - name: slow DNS queues lookups, and leaves the pool free
    interval: 1m
    input_series:
      - *jobs
      - *timers
      - {series: neardns_nodejs_lookups_in_flight, values: 900x15}
      - {series: neardns_nodejs_lookup_seconds_count, values: 0+1500x15}
      - {series: neardns_nodejs_lookup_seconds_sum, values: 0+45000x15}
      - {series: neardns_nodejs_pool_wait_seconds_sum, values: 0+0.03x15}
      - {series: neardns_nodejs_loop_lag_seconds_sum, values: 0+0.3x15}
    promql_expr_test:
      - expr: *fired
        eval_time: 15m
        exp_samples: [{labels: '{alertname="NodejsLookupsSlow"}', value: 1}]

  - name: no lookup ever ends
    interval: 1m
    input_series:
      - *jobs
      - *timers
      - {series: neardns_nodejs_lookups_in_flight, values: 0+100x15}
      - {series: neardns_nodejs_lookup_seconds_count, values: 7x15}
      - {series: neardns_nodejs_lookup_seconds_sum, values: 1x15}
      - {series: neardns_nodejs_pool_wait_seconds_sum, values: 0+0.03x15}
      - {series: neardns_nodejs_loop_lag_seconds_sum, values: 0+0.3x15}
    promql_expr_test:
      - expr: *fired
        eval_time: 15m
        exp_samples: [{labels: '{alertname="NodejsLookupsSlow"}', value: 1}]

  - name: slow file reads hold up the pool and its lookups
    interval: 1m
    input_series:
      - *jobs
      - *timers
      - {series: neardns_nodejs_lookups_in_flight, values: 900x15}
      - {series: neardns_nodejs_lookup_seconds_count, values: 0+60x15}
      - {series: neardns_nodejs_lookup_seconds_sum, values: 0+1800x15}
      - {series: neardns_nodejs_pool_wait_seconds_sum, values: 0+300x15}
      - {series: neardns_nodejs_loop_lag_seconds_sum, values: 0+0.3x15}
    promql_expr_test:
      - expr: *fired
        eval_time: 15m
        exp_samples: [{labels: '{alertname="NodejsPoolStarved"}', value: 1}]

  - name: a starved pool needs no lookups to be seen
    interval: 1m
    input_series:
      - *jobs
      - *timers
      - {series: neardns_nodejs_lookups_in_flight, values: 0x15}
      - {series: neardns_nodejs_lookup_seconds_count, values: 0x15}
      - {series: neardns_nodejs_lookup_seconds_sum, values: 0x15}
      - {series: neardns_nodejs_pool_wait_seconds_sum, values: 0+300x15}
      - {series: neardns_nodejs_loop_lag_seconds_sum, values: 0+0.3x15}
    promql_expr_test:
      - expr: *fired
        eval_time: 15m
        exp_samples: [{labels: '{alertname="NodejsPoolStarved"}', value: 1}]

  - name: a pool wait of 10 ms lets only 100 lookups a second through
    interval: 1m
    input_series:
      - *jobs
      - *timers
      - {series: neardns_nodejs_lookups_in_flight, values: 900x15}
      - {series: neardns_nodejs_lookup_seconds_count, values: 0+6000x15}
      - {series: neardns_nodejs_lookup_seconds_sum, values: 0+54000x15}
      - {series: neardns_nodejs_pool_wait_seconds_sum, values: 0+3x15}
      - {series: neardns_nodejs_loop_lag_seconds_sum, values: 0+0.3x15}
    promql_expr_test:
      - expr: *fired
        eval_time: 15m
        exp_samples: [{labels: '{alertname="NodejsPoolStarved"}', value: 1}]
