#include "config/settings.h"

#include <errno.h>
#include <limits.h>
#include <strings.h>
#include <sys/un.h>

#include "config/config.h"

const struct nd_setting nd_settings[ND_SETTING_COUNT] = {
    [ND_SET_LISTEN] = {
        .name = "listen",
        .kind = ND_KIND_ADDRESS,
        .list_max = ND_CONFIG_MAX_LISTEN,
        .default_text = "127.0.0.1:53 [::1]:53",
        .help = "answer on this address, over UDP and TCP",
    },
    [ND_SET_ALLOW] = {
        .name = "allow",
        .kind = ND_KIND_CIDR,
        .list_max = ND_CONFIG_MAX_ALLOW,
        .default_text = "127.0.0.0/8 10.0.0.0/8 172.16.0.0/12 192.168.0.0/16 169.254.0.0/16 "
                    "100.64.0.0/10 ::1/128 fc00::/7 fe80::/10",
        .help = "serve only clients in these ranges",
    },
    [ND_SET_MAX_UDP_SIZE] = {
        .name = "max-udp-size",
        .kind = ND_KIND_SIZE,
        .min = ND_UDP_PLAIN_MAX,
        .max = 63 << 10, /* a datagram holds a little less than 64K */
        .default_text = "8192",
        .help = "largest UDP reply, for clients that accept it",
    },
    [ND_SET_RESOLV_CONF] = {
        .name = "resolv-conf",
        .kind = ND_KIND_PATH,
        .default_text = "/etc/resolv.conf",
        .help = "without an upstream, follow this file's servers",
    },
    [ND_SET_FORWARD] = {
        .name = "forward",
        .kind = ND_KIND_FORWARD,
        .list_max = (size_t)(ND_CONFIG_MAX_ZONES + 1) * ND_ZONE_MAX_SERVERS,
        .help = "ask this server for the names in ZONE",
    },
    [ND_SET_KUBE_DNS_DIR] = {
        .name = "kube-dns-dir",
        .kind = ND_KIND_PATH,
        .help = "follow the kube-dns ConfigMap mounted here",
    },
    [ND_SET_CLUSTER_DNS] = {
        .name = "cluster-dns",
        .kind = ND_KIND_ADDRESS,
        .list_max = ND_ZONE_MAX_SERVERS,
        .help = "ask this cluster DNS, not resolv.conf's servers",
    },
    [ND_SET_TLS_CA_FILE] = {
        .name = "tls-ca-file",
        .kind = ND_KIND_PATH,
        .help = "trust only the TLS authorities in this file",
    },
    [ND_SET_HOSTS] = {
        .name = "hosts",
        .kind = ND_KIND_PATH,
        .list_max = ND_CONFIG_MAX_HOSTS,
        .help = "answer the names in this hosts file",
    },
    [ND_SET_RECORD] = {
        .name = "record",
        .kind = ND_KIND_RECORD,
        .list_max = 10000,
        .max = 4096,
        .help = "answer with this record, in zone-file syntax",
    },
    [ND_SET_LOCAL_ZONE] = {
        .name = "local-zone",
        .kind = ND_KIND_ZONE,
        .list_max = 10000,
        .help = "never forward the names in this zone",
    },
    [ND_SET_CACHE_SIZE] = {
        .name = "cache-size",
        .kind = ND_KIND_SIZE,
        .min = 64 << 10,
        .max = ND_MIN(UINT64_C(1024) << 30, SIZE_MAX),
        .default_text = "32M",
        .help = "memory that the cache may take",
    },
    [ND_SET_KERNEL_CACHE] = {
        .name = "kernel-cache",
        .kind = ND_KIND_AUTO,
        .default_text = "auto",
        .help = "answer cache hits in the kernel, where possible",
    },
    [ND_SET_HISTORY_SIZE] = {
        .name = "history-size",
        .kind = ND_KIND_SIZE,
        .min = 64 << 10,
        .max = 256 << 20,
        .zero_is_off = true,
        .default_text = "8M",
        .help = "memory for the history of lookups; 0 is off",
    },
    [ND_SET_QUERY_LOG] = {
        .name = "query-log",
        .kind = ND_KIND_PATH,
        .help = "write replies here as JSON lines; - is stdout",
    },
    [ND_SET_QUERY_LOG_FILTER] = {
        .name = "query-log-filter",
        .kind = ND_KIND_TERM,
        .list_max = ND_LOG_FILTER_MAX_TERMS,
        .help = "log only matching replies, e.g. rcode=SERVFAIL",
    },
    [ND_SET_CONTROL] = {
        .name = "control",
        .kind = ND_KIND_PATH,
        .max = sizeof((struct sockaddr_un){ 0 }.sun_path) - 1,
        .default_text = "/run/neardns/control",
        .default_gives_way = true,
        .help = "the socket for neardnsctl",
    },
    [ND_SET_HTTP] = {
        .name = "http",
        .kind = ND_KIND_ENDPOINT,
        .help = "serve /metrics, /livez, /readyz and /health here",
    },
    [ND_SET_STATE_DIR] = {
        .name = "state-dir",
        .kind = ND_KIND_PATH,
        .help = "save the cache here, so it survives a restart",
    },
    [ND_SET_USER] = {
        .name = "user",
        .kind = ND_KIND_USER,
        .max = LOGIN_NAME_MAX - 1,
        .default_text = "neardns",
        .default_gives_way = true,
        .help = "become this user if started as root",
    },
    [ND_SET_UPSTREAM] = {
        .name = "upstream",
        .kind = ND_KIND_SERVER,
        .list_max = ND_ZONE_MAX_SERVERS,
        .help = "ask this server; tls://ADDR#NAME uses TLS",
    },
    [ND_SET_TCP] = {
        .name = "tcp",
        .kind = ND_KIND_SWITCH,
        .default_text = "false",
        .default_gives_way = true,
        .help = "ask servers over TCP",
    },
    [ND_SET_TRUST_AD] = {
        .name = "trust-ad",
        .kind = ND_KIND_SWITCH,
        .default_text = "true",
        .help = "pass on the servers' AD (authenticated data) bit",
    },
    [ND_SET_KUBERNETES] = {
        .name = "kubernetes",
        .kind = ND_KIND_SWITCH,
        .default_text = "false",
        .help = "speed up search lists in this cluster domain",
    },
    [ND_SET_FILTER_AAAA] = {
        .name = "filter-aaaa",
        .kind = ND_KIND_SWITCH,
        .default_text = "false",
        .help = "answer AAAA queries with no address",
    },
    [ND_SET_ROTATE] = {
        .name = "rotate",
        .kind = ND_KIND_SWITCH,
        .default_text = "true",
        .help = "rotate a name's addresses from reply to reply",
    },
    [ND_SET_MIN_TTL] = {
        .name = "min-ttl",
        .kind = ND_KIND_DURATION,
        .max = ND_TTL_MAX_S,
        .default_text = "0",
        .help = "shortest time that records count as fresh",
    },
    [ND_SET_MAX_TTL] = {
        .name = "max-ttl",
        .kind = ND_KIND_DURATION,
        .max = ND_TTL_MAX_S,
        .default_text = "1h",
        .help = "longest time that an answer counts as fresh",
    },
    [ND_SET_MAX_NEGATIVE_TTL] = {
        .name = "max-negative-ttl",
        .kind = ND_KIND_DURATION,
        .max = ND_TTL_MAX_S,
        .default_text = "30s",
        .help = "like max-ttl, for NXDOMAIN and NODATA",
    },
    [ND_SET_MAX_STALE] = {
        .name = "max-stale",
        .kind = ND_KIND_DURATION,
        .max = 7 * 24 * 3600,
        .default_text = "1d",
        .help = "keep expired answers for outages; 0 is off",
    },
    [ND_SET_MAX_PENDING] = {
        .name = "max-pending",
        .kind = ND_KIND_NUMBER,
        .min = 4,
        .max = 65536,
        .default_text = "4096",
        .help = "most upstream lookups under way in a zone",
    },
    [ND_SET_REFRESH_RATE] = {
        .name = "refresh-rate",
        .kind = ND_KIND_NUMBER,
        .max = 1000000,
        .default_text = "1000",
        .help = "most refreshes a second in a zone; 0 is off",
    },
};

int nd_setting_find(const char *name)
{
    for (int id = 0; id < ND_SETTING_COUNT; id++)
        if (strcasecmp(name, nd_settings[id].name) == 0)
            return id;
    return -ENOENT;
}
