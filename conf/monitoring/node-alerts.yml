# Alerts on the two causes of slow lookups in a service that loads node-probe.js.
# See docs/applications.md.
#
# The probe reads its clock on the event loop, so a busy loop stretches every time that it takes.
# A time counts only where it is well beyond the loop's lag.
groups:
  - name: neardns-nodejs
    rules:
      - record: neardns_nodejs:lookups:rate
        expr: rate(neardns_nodejs_lookup_seconds_count[2m])

      - record: neardns_nodejs:lookup_seconds:mean
        expr: rate(neardns_nodejs_lookup_seconds_sum[2m]) / neardns_nodejs:lookups:rate

      - record: neardns_nodejs:pool_wait_seconds:mean
        expr: |
          rate(neardns_nodejs_pool_wait_seconds_sum[2m])
            / rate(neardns_nodejs_pool_wait_seconds_count[2m])

      - record: neardns_nodejs:loop_lag_seconds:mean
        expr: |
          rate(neardns_nodejs_loop_lag_seconds_sum[2m])
            / rate(neardns_nodejs_loop_lag_seconds_count[2m])

      # libuv lets one lookup through for each pass of the pool's queue. So even a short wait holds
      # lookups back, once their rate times that wait comes near 1.
      - alert: NodejsPoolStarved
        expr: |
          neardns_nodejs:pool_wait_seconds:mean > 4 * neardns_nodejs:loop_lag_seconds:mean
          and (
            neardns_nodejs:pool_wait_seconds:mean > 0.1
            or (
              neardns_nodejs:pool_wait_seconds:mean * neardns_nodejs:lookups:rate > 0.5
              and neardns_nodejs:lookup_seconds:mean > 0.1
            )
          )
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: >-
            Jobs on {{ $labels.instance }} wait {{ $value | humanizeDuration }} for a pool thread,
            and so does every lookup.
          next_step: >-
            No DNS cache cures this. Look for slow file reads, crypto or zlib calls, and raise
            UV_THREADPOOL_SIZE.

      # Lookups that never end have no time, so they need a term of their own.
      - alert: NodejsLookupsSlow
        expr: |
          (
            neardns_nodejs:lookup_seconds:mean > 0.1 + 4 * neardns_nodejs:loop_lag_seconds:mean
            or (neardns_nodejs_lookups_in_flight > 0 and neardns_nodejs:lookups:rate == 0)
          )
          unless on (job, instance) ALERTS{alertname="NodejsPoolStarved"}
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: Lookups on {{ $labels.instance }} wait for DNS, while the pool has free threads.
          next_step: >-
            Check that its resolv.conf names neardns. If it does, "neardnsctl status" says what the
            queries wait for.
