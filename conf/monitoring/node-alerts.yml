# Alerts on the two causes of slow lookups in a service that loads node-probe.js.
# See docs/applications.md.
#
# The probe reads its clock on the event loop, so a busy loop inflates every time that it measures.
# The rules therefore count a time only if it is well above the loop's lag.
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

      # libuv starts only one lookup each time that the pool works through its queue. So even a
      # short wait for a thread makes lookups pile up, once their rate times that wait nears 1.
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
            The service's own thread pool is full, so a DNS cache cannot help. Look for slow file
            reads, crypto or zlib calls, and raise UV_THREADPOOL_SIZE.

      # A lookup that never ends adds nothing to the mean time, so the second term catches it.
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
            Check that the service's resolv.conf points to neardns. If it does, "neardnsctl status"
            says what the queries are waiting for.
