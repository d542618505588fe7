# Alerts on the causes of slow or failed lookups. See docs/monitoring.md.
#
# A fault in something that many nodes share (an upstream, a zone, a settings file) gives one alert
# that counts the nodes. An alert names an instance only if the fault is in that one daemon.
groups:
  - name: neardns-daemon
    rules:
      - alert: NeardnsGone
        expr: up{job="neardns"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: neardnsd on {{ $labels.instance }} cannot be scraped.
          next_step: >-
            Run "neardnsctl status" on that node. If the daemon answers, DNS is being served, and
            its log says whether another process has the HTTP port. If it does not answer, the end
            of its log says why it exited.

      - alert: NeardnsNotScraped
        expr: absent(up{job="neardns"})
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Prometheus has no target in the job "neardns".
          next_step: >-
            Check that the daemons are deployed, and that their scrape job is named "neardns".

      - alert: NeardnsLoopStalled
        expr: neardns_heartbeat_late_seconds > 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: >-
            The event loop of neardnsd on {{ $labels.instance }} is stalled, so queries are waiting.
          next_step: Take a stack trace for a bug report, then restart the daemon.

      - alert: NeardnsLoopLagging
        expr: histogram_quantile(0.99, rate(neardns_loop_lag_seconds_bucket[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The event loop on {{ $labels.instance }} often runs over 50 ms late.
          next_step: >-
            Check whether the daemon has a CPU limit, and whether the node is overloaded or
            swapping.

      - alert: NeardnsSocketDrops
        expr: rate(neardns_socket_drops_total[2m]) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: >-
            The kernel on {{ $labels.instance }} is dropping queries, because neardnsd's socket is
            full.
          next_step: Find the busiest client with "neardnsctl top", or give the daemon more CPU.

      - alert: NeardnsSettingsRefused
        expr: count(neardns_settings_refused == 1)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $value }} node(s) have an error in a settings file, and are using that file's last
            good values.
          next_step: >-
            "neardnsctl status" shows the error. Fix the file now, because the error may keep the
            daemon from starting the next time.

      - alert: NeardnsNotIntercepting
        expr: count by (reason) (neardns_node_not_intercepting{reason!="paused"} == 1)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            Pods on {{ $value }} node(s) get no cache, because neardns-node is not intercepting
            their queries ({{ $labels.reason }}).
          next_step: Read the log of the container "node". neardns-node(8) explains each reason.

      - alert: NeardnsPodsLeftToService
        expr: count(neardns_node_left_to_service)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $value }} pod address(es) get no cache, because their packets to or from neardns are
            dropped.
          next_step: >-
            "neardnsctl status" lists the addresses. Allow port 53 of the DNS address in those pods'
            NetworkPolicy, and then run "neardns-node resume".

  - name: neardns-upstream
    rules:
      # This alert has no zone or server label, because one outage often affects several of each.
      - alert: NeardnsZoneDown
        expr: count(count by (instance) (neardns_zone_up == 0))
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: >-
            {{ $value }} node(s) have no working upstream, so only cached names resolve, in:
            {{- range query "count by (zone) (neardns_zone_up == 0)" | sortByLabel "zone" }}
            {{ .Labels.zone }}{{ end }}
          next_step: >-
            "neardnsctl status" names the servers and their errors. Check them, and the network and
            firewall on the way. Leave neardnsd running: its cache is what still answers.

      # The remaining alerts ignore a zone that has been down in the last 5 minutes, because they
      # would only repeat NeardnsZoneDown.
      - alert: NeardnsUpstreamDown
        expr: |
          count by (upstream) (count by (upstream, instance) (
            neardns_server_up == 0
            unless on (instance, zone) min_over_time(neardns_zone_up[5m]) == 0
          ))
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            Upstream {{ $labels.upstream }} is down for {{ $value }} node(s). Another server is
            answering in its place.
          next_step: Check that server, and the network and firewall on the way to it.

      - alert: NeardnsZoneQueueing
        expr: |
          count by (zone) (
            (
              neardns_zone_queued_fetches > 0
              or rate(neardns_zone_delayed_fetches_total[2m]) > 0
              or rate(neardns_zone_overload_refusals_total[2m]) > 0
            )
            unless on (instance, zone) min_over_time(neardns_zone_up[5m]) == 0
          )
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: >-
            Cache misses in {{ $labels.zone }} are being queued or refused on {{ $value }} node(s),
            because too many are waiting for the upstream.
          next_step: >-
            "neardnsctl status" says whether the upstream is slow, and "neardnsctl top" shows which
            clients cause the misses. If the load is legitimate, raise max-pending.

      - alert: NeardnsNoisyClient
        expr: |
          count by (zone) (
            rate(neardns_zone_client_refusals_total[2m]) > 0
            unless on (instance, zone) min_over_time(neardns_zone_up[5m]) == 0
          )
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: >-
            A client has more than its share of the pending queries in {{ $labels.zone }} on
            {{ $value }} node(s), so some of its queries are refused.
          next_step: >-
            "neardnsctl status" names the client, and "neardnsctl trace --client ADDRESS" shows its
            queries.

      - alert: NeardnsServingStale
        expr: |
          count by (zone) (
            rate(neardns_zone_stale_answers_total[2m]) > 0.05 * rate(neardns_zone_misses_total[2m])
            unless on (instance, zone) min_over_time(neardns_zone_up[5m]) == 0
          )
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: >-
            Over 5% of cache misses in {{ $labels.zone }} are answered with expired data on
            {{ $value }} node(s).
          next_step: >-
            The upstream is up, but it is slow or returns errors. "neardnsctl status" says which of
            the two it is, and gives an affected name.

      # A server that ignores only some names, or that forwards queries back to neardns, stays up
      # and returns no error. The second term catches it: the failed answers that neardns did not
      # refuse for lack of room.
      - alert: NeardnsUpstreamFailing
        expr: |
          count by (zone) (
            (
              rate(neardns_zone_failed_fetches_total[2m])
                > 0.05 * rate(neardns_zone_fetches_total[2m])
              or
              rate(neardns_zone_failed_answers_total[2m])
                - rate(neardns_zone_overload_refusals_total[2m])
                - rate(neardns_zone_client_refusals_total[2m])
                > 0.05 * rate(neardns_zone_misses_total[2m])
            )
            unless on (instance, zone) min_over_time(neardns_zone_up[5m]) == 0
          )
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: >-
            Over 5% of upstream lookups in {{ $labels.zone }} fail on {{ $value }} node(s).
          next_step: >-
            "neardnsctl status" gives a name that fails or is slow, or reports a forwarding loop.
            Use dig to ask the upstream for that name directly.
