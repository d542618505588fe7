# Records neardns's metrics under the names that NodeLocal DNSCache dashboards query.
# docs/monitoring.md lists the names and labels that have no counterpart.
groups:
  - name: neardns-as-coredns
    rules:
      - record: coredns_build_info
        expr: neardns_build_info

      - record: coredns_dns_requests_total
        expr: neardns_replies_by_type_total
      - record: coredns_dns_responses_total
        expr: neardns_replies_by_rcode_total
      - record: coredns_dns_request_duration_seconds_bucket
        expr: neardns_query_seconds_bucket
      - record: coredns_dns_request_duration_seconds_sum
        expr: neardns_query_seconds_sum
      - record: coredns_dns_request_duration_seconds_count
        expr: neardns_query_seconds_count
      - record: coredns_dns_response_size_bytes_bucket
        expr: neardns_reply_size_bytes_bucket
      - record: coredns_dns_response_size_bytes_sum
        expr: neardns_reply_size_bytes_sum
      - record: coredns_dns_response_size_bytes_count
        expr: neardns_reply_size_bytes_count

      - record: coredns_cache_entries
        expr: neardns_entries
      - record: coredns_cache_requests_total
        expr: neardns_hits_total + neardns_misses_total
      - record: coredns_cache_hits_total
        expr: neardns_hits_total - neardns_negative_hits_total
        labels: {type: success}
      - record: coredns_cache_hits_total
        expr: neardns_negative_hits_total
        labels: {type: denial}
      - record: coredns_cache_misses_total
        expr: neardns_misses_total
      - record: coredns_cache_evictions_total
        expr: neardns_evictions_total
      - record: coredns_cache_prefetch_total
        expr: neardns_refreshes_total
      - record: coredns_cache_served_stale_total
        expr: neardns_stale_answers_total

      # These keep the zone label. A sum over zones would fall when a zone is removed, which
      # Prometheus would take for a counter reset.
      - record: coredns_forward_requests_total
        expr: label_replace(neardns_server_queries_total, "to", "$1", "upstream", "(.*)")
      - record: coredns_forward_responses_total
        expr: label_replace(neardns_server_replies_total, "to", "$1", "upstream", "(.*)")

      - record: coredns_forward_max_concurrent_rejects_total
        expr: neardns_overload_refusals_total + neardns_client_refusals_total

      # CoreDNS has named this histogram both forward_* and proxy_*, so both are recorded.
      - record: coredns_forward_request_duration_seconds_bucket
        expr: neardns_upstream_seconds_bucket
      - record: coredns_forward_request_duration_seconds_sum
        expr: neardns_upstream_seconds_sum
      - record: coredns_forward_request_duration_seconds_count
        expr: neardns_upstream_seconds_count
      - record: coredns_proxy_request_duration_seconds_bucket
        expr: neardns_upstream_seconds_bucket
        labels: {proxy_name: forward}
      - record: coredns_proxy_request_duration_seconds_sum
        expr: neardns_upstream_seconds_sum
        labels: {proxy_name: forward}
      - record: coredns_proxy_request_duration_seconds_count
        expr: neardns_upstream_seconds_count
        labels: {proxy_name: forward}
