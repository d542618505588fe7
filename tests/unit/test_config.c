/* Tests the settings from flags, neardns.conf and resolv.conf, and the docs that describe them. */
#include <errno.h>
#include <stdarg.h>
#include <string.h>
#include <sys/stat.h>

#include "config/config.h"
#include "config/resolv_conf.h"
#include "config/settings.h"
#include "unit.h"
#include "wire/name.h"

#define BOM "\xef\xbb\xbf"
#define NBSP "\xc2\xa0"
#define LIMITS "udp 3600 30 86400 4096 1000"

static char directory[32];

static void enter_directory(void)
{
    snprintf(directory, sizeof(directory), "/tmp/neardns-config-XXXXXX");
    ck_assert_ptr_nonnull(mkdtemp(directory));
    ck_assert_int_eq(chdir(directory), 0);
}

static void leave_directory(void)
{
    const char *made[] = {
        "conf",   "resolv", "conf.d/1.conf", "conf.d/2.conf", "conf.d/3.conf.bak",
        "conf.d", "hosts",  "more",          "stubDomains",   "upstreamNameservers"
    };
    for (size_t i = 0; i < ND_LEN(made); i++)
        remove(made[i]);
    rmdir(directory);
}

static void write_bytes(const char *path, const char *bytes, size_t len)
{
    FILE *file = fopen(path, "we");
    ck_assert_ptr_nonnull(file);
    ck_assert_uint_eq(fwrite(bytes, 1, len, file), len);
    ck_assert_int_eq(fclose(file), 0);
}

/* A NULL text leaves the file as it is. */
static void write_file(const char *path, const char *text)
{
    if (text)
        write_bytes(path, text, strlen(text));
}

/* The result lasts until the next call. Troff's \- becomes a plain hyphen. */
static char *read_document(const char *path)
{
    static char text[1 << 16];
    FILE *file = fopen(path, "re");
    ck_assert_ptr_nonnull(file);
    size_t len = 0;
    for (int c; len < sizeof(text) - 1 && (c = fgetc(file)) != EOF;) {
        len -= c == '-' && len && text[len - 1] == '\\';
        text[len++] = c;
    }
    text[len] = '\0';
    fclose(file);
    return text;
}

/* The outcome of loading settings, as text, so that a test can be a row in a table. */
struct outcome {
    char s[1 << 17];
};

static ND_PRINTF(2) void put(struct outcome *outcome, const char *format, ...)
{
    size_t len = strlen(outcome->s);
    va_list args;
    va_start(args, format);
    vsnprintf(outcome->s + len, sizeof(outcome->s) - len, format, args);
    va_end(args);
}

static void describe_observers(struct outcome *out, const struct nd_config *config)
{
    const struct nd_log_filter *filter = &config->query_log_filter;
    put(out, "history %zu\nlog %s", config->history_bytes, config->query_log ?: "off");
    for (size_t i = 0; i < filter->zone_count; i++)
        put(out, " %s", nd_name_text(filter->zones[i].wire).s);
    for (size_t i = 0; i < filter->client_count; i++)
        put(out, " %s/%u", nd_addr_host_text(&filter->clients[i].base).s, filter->clients[i].bits);
    put(out, " rcodes %x results %x slower %u\n", filter->rcodes, filter->results,
        filter->slower_than_ms);
}

static void describe(struct outcome *out, const struct nd_config *config)
{
    static const char *const actions[] = { "run", "check", "help", "version" };
    put(out, "%s\n", actions[config->action]);
    if (config->action == ND_CONFIG_HELP || config->action == ND_CONFIG_VERSION)
        return;

    put(out, "listen");
    for (size_t i = 0; i < config->listen_count; i++)
        put(out, " %s", nd_addr_text(&config->listen[i]).s);
    put(out, "\nallow");
    for (size_t i = 0; i < config->allow_count; i++)
        put(out, " %s/%u", nd_addr_host_text(&config->allow[i].base).s, config->allow[i].bits);
    put(out, "\ncache %zu\ncontrol %s\n", config->cache_bytes, config->control_path);
    describe_observers(out, config);

    for (size_t i = 0; i < config->zone_count; i++) {
        const struct nd_zone_options *zone = &config->zones[i];
        put(out, "zone %s (", nd_name_text(zone->name.wire).s);
        for (size_t j = 0; j < zone->server_count; j++)
            put(out, "%s%s", j ? " " : "", nd_addr_text(&zone->servers[j]).s);
        put(out, ") %s %u %u %u %u %u\n", zone->tcp ? "tcp" : "udp", zone->max_ttl_s,
            zone->max_negative_ttl_s, zone->max_stale_s, zone->max_pending, zone->refresh_rate);
    }

    put(out, "files");
    for (size_t i = 0; i < config->file_count; i++)
        put(out, " %s", config->files[i]);
    put(out, "\n");
    for (size_t i = 0; i < config->warning_count; i++)
        put(out, "warning %s\n", config->warnings[i]);
    put(out, "defaults:%s\n", config->control_is_default ? " control" : "");
}

/* Takes arguments separated by spaces. The result lasts until the next call. */
static const char *load_args(const char *args)
{
    static struct outcome outcome;
    char words[1024], *argv[64] = { "neardnsd" }, *rest = words;
    int argc = 1;
    snprintf(words, sizeof(words), "%s", args);
    while (rest && *rest)
        argv[argc++] = strsep(&rest, " ");

    struct nd_config *config = NULL;
    struct nd_config_error error;
    outcome.s[0] = '\0';
    if (nd_config_load(argc, argv, &config, &error) < 0)
        put(&outcome, "%s %s\n", error.usage ? "usage" : "error", error.text);
    else
        describe(&outcome, config);
    nd_config_free(config);
    return outcome.s;
}

static const char *load(const char *conf, const char *flags)
{
    char args[1024];
    write_file("conf", conf);
    snprintf(args, sizeof(args), "--config conf %s", flags);
    return load_args(args);
}

static void expect(const char *label, const char *got, const char *want)
{
    ck_assert_msg(strstr(got, want), "%s: want\n%s\nin\n%.1500s", label, want, got);
}

START_TEST(defaults_need_no_settings)
{
    write_file("resolv", "nameserver 192.0.2.1\n");
    ck_assert_str_eq(load("", "--resolv-conf resolv"),
                     "run\n"
                     "listen 127.0.0.1:53 [::1]:53\n"
                     "allow 127.0.0.0/8 10.0.0.0/8 172.16.0.0/12 192.168.0.0/16 169.254.0.0/16 "
                     "100.64.0.0/10 ::1/128 fc00::/7 fe80::/10\n"
                     "cache 33554432\n"
                     "control /run/neardns/control\n"
                     "history 8388608\n"
                     "log off rcodes 0 results 0 slower 0\n"
                     "zone . (192.0.2.1:53) " LIMITS "\n"
                     "files conf conf.d resolv\n"
                     "defaults: control\n");
}
END_TEST

/* clang-format off */
static const struct {
    const char *label, *conf, *flags, *want;
} settings[] = {
    { "check", "", "--check", "check\n" },
    { "help reads no file", "nonsense", "--help", "help\n" },
    { "version reads no file", "nonsense", "--version", "version\n" },
    { "flag overrides", "cache-size = 1G", "--cache-size=64k", "cache 65536\n" },
    { "last flag counts", "", "--control a --control b", "control b\n" },
    { "flag replaces a list", "listen = {::1, ::2}", "--listen ::3 --listen [::4]:1",
      "listen [::3]:53 [::4]:1\n" },
    { "given defaults are not defaults", "listen = ::1 control = /run/neardns/control", "",
      "defaults:\n" },
    { "repeated address", "listen = {::1, [::1]:53}", "", "listen [::1]:53\n" },
    { "append", "allow = 10.1.0.0/16\nallow += {::1}", "", "allow 10.1.0.0/16 ::1/128\n" },
    { "Kubernetes size", "cache-size = 2Mi", "", "cache 2097152\n" },
    { "leading zero is decimal", "max-ttl = 010", "", "udp 10 30 " },
    { "limits at their edges",
      "max-ttl = 0 max-negative-ttl = 60m max-stale = 7d max-pending = 65536 refresh-rate = 0", "",
      "udp 0 3600 604800 65536 0\n" },
    { "bare switch", "", "--tcp --max-ttl 5", "tcp 5 " },
    { "switch turned off", "tcp = true", "--tcp=false", LIMITS },
    { "switch with a value", "tcp = true", "--tcp no", LIMITS },
    { "variable", "listen = \"${ND_TEST_IP}:54\"", "", "listen 192.0.2.9:54\n" },
    { "variable's fallback", "max-ttl = ${ND_TEST_UNSET:-7}", "", "udp 7 " },
    { "syntax inside quotes", "control = '/a #1 {*+ // ${'", "", "control /a #1 {*+ // ${\n" },
    { "escaped quote", "control = \"a\\\"#b\"", "", "control a\"#b\n" },

    { "upstream leaves resolv.conf unwatched", "upstream = ::2", "", "files conf conf.d\ndefaults" },
    { "unread resolv.conf", "upstream = ::2", "--resolv-conf resolv",
      "warning --resolv-conf: not read" },
    { "empty upstream", "upstream = { }", "--resolv-conf resolv", "zone . (192.0.2.1:53)" },
    { "forward keeps order", "", "--forward a=::3 --forward b=::4 --forward A.=[::2]:1",
      "zone a. ([::3]:53 [::2]:1) " LIMITS "\nzone b. ([::4]:53)" },
    { "forward for the root", "forward = '.=::2'", "", "zone . ([::2]:53) " LIMITS "\nfiles conf conf.d\n" },
    { "forward flag replaces the list", "forward = 'a=::2'", "--upstream ::3 --forward b=::4",
      "zone . ([::3]:53) " LIMITS "\nzone b. ([::4]:53) " LIMITS "\nfiles" },
    { "section overrides", "zone a { upstream = ::2 tcp = true max-ttl = 30 }\nmax-stale = 1h",
      "--upstream ::3 --max-ttl 1m",
      "zone . ([::3]:53) udp 60 30 3600 4096 1000\nzone a. ([::2]:53) tcp 30 30 3600 4096 1000\n" },
    { "section takes forward", "forward = 'a=::2' zone a { tcp = on }", "", "zone a. ([::2]:53) tcp" },
    { "closest zone lends servers, not limits",
      "zone c.b.a {} zone b.a { upstream = ::3 tcp = true } zone a { upstream = ::2 }", "",
      "zone c.b.a. ([::3]:53) " LIMITS },
    { "section takes resolv.conf", "zone a {}", "--resolv-conf resolv", "zone a. (192.0.2.1:53)" },
    { "root section", "zone . { upstream = ::2 max-ttl = 1 } zone a {}", "",
      "zone . ([::2]:53) udp 1 30 86400 4096 1000\nzone a. ([::2]:53) " LIMITS },
    { "flag's servers beat a section's", "zone a { upstream = ::2 }", "--forward a=::3",
      "zone a. ([::3]:53)" },
    { "upstream flag beats the root section", "zone . { upstream = ::2 }", "--upstream ::3",
      "zone . ([::3]:53)" },

    { "own address", "upstream = {127.0.0.1, 127.0.0.1:54, 127.0.0.2}", "",
      "zone . (127.0.0.1:54 127.0.0.2:53) " LIMITS "\nfiles conf conf.d\n"
      "warning conf:1: upstream: skipping 127.0.0.1:53, which is our own address\n" },
    { "own address in disguise", "upstream = {0.0.0.0, ::, ::ffff:127.0.0.1, ::2}", "",
      "zone . ([::2]:53)" },
    { "own address under a wildcard", "upstream = {127.0.0.9, ::1, 192.0.2.1}", "--listen 0.0.0.0",
      "zone . ([::1]:53 192.0.2.1:53)" },
    { "Docker's resolver under a wildcard", "upstream = 127.0.0.11", "--listen 0.0.0.0",
      "zone . (127.0.0.11:53)" },
    { "Docker's address, listened on", "upstream = {127.0.0.11, ::2}", "--listen 127.0.0.11",
      "zone . ([::2]:53)" },
    { "a zone of our own address stays empty", "upstream = ::2", "--forward a=::1", "zone a. ()" },
    { "and says so", "upstream = ::2", "--forward a=::1", "no server is left for \"a.\"" },
    { "addresses that overlap", "listen = {::1, 127.0.0.1, 0.0.0.0}", "",
      "error conf:1: listen: 0.0.0.0:53 overlaps 127.0.0.1:53" },
    { "a range for a zone", "", "--local-zone 192.168.0.0/16", "168.192.in-addr.arpa" },
    { "dnsmasq's zone", "", "--forward /corp/=::2", "is not a zone name" },
    { "resolved's zone", "", "--forward ~corp=::2", "is not a zone name" },
    { "a classless reverse zone", "upstream = ::3", "--forward 0/25.2.0.192.in-addr.arpa=::2",
      "zone 0/25.2.0.192.in-addr.arpa. ([::2]:53)" },
    { "a zone both local and forwarded", "local-zone = lan\nupstream = ::3", "--forward lan=::2",
      "warning conf:1: local-zone: \"lan.\" is never forwarded" },
    { "an alias into a forwarded zone", "record = {'*.lan A 192.0.2.1', 'a.lan CNAME b.corp.lan'}",
      "--upstream ::3 --forward corp.lan=::2", "run\n" },
    { "aliases in a loop", "record = {'a CNAME b', 'b CNAME a'}", "--upstream ::3", "an alias must lead to" },
    { "a wildcard that leads to itself", "record = '*.lan CNAME b.lan'", "--upstream ::3", "an alias must lead to" },
    { "an alias to a missing local name", "record = 'a CNAME b.lan' local-zone = lan", "--upstream ::3",
      "an alias must lead to" },
    { "text that would be cut", "record = 'a TXT v=DMARC1; p=none'", "--upstream ::3",
      "a ; starts a comment" },
    { "no-break spaces in a record", "record = 'a" NBSP "A" NBSP "192.0.2.1'", "--upstream ::3", "run\n" },
    { "text in quotes", "record = 'a TXT \"v=DMARC1; p=none\"'", "--upstream ::3", "run\n" },
    { "a number that would wrap", "record = 'a SRV 0 0 99999 b'", "--upstream ::3", "too large" },
    { "numbers that fit", "record = 'a 99999 SRV 0 00 65535 b'", "--upstream ::3", "run\n" },
    { "a TTL like the wrapped number", "record = 'a 0 MX 65536 b'", "--upstream ::3", "too large" },
    { "brackets, comment, digits", "record = {'a MX (10 b)', 'a TXT \"x\" ; y', '1234567 A 1.2.3.4'}",
      "--upstream ::3", "run\n" },
    { "lines in brackets", "record = \"a (\\n\\n A\"", "--upstream ::3", "on one line" },
    { "an address for a name", "record = '192.0.2.1 PTR a'", "--upstream ::3",
      "1.2.0.192.in-addr.arpa" },

    { "no history", "history-size = 0", "", "history 0\n" },
    { "small history", "history-size = 1K", "", "(use 0, or at least 64K)" },
    { "large history", "history-size = 257M", "", "(use at most 256M)" },
    { "log to standard output", "", "--query-log -", "log - rcodes 0 results 0 slower 0\n" },
    { "every term", "query-log = q query-log-filter = {'name=A.b', 'name=c', 'client=10.0.0.0/8', "
      "'rcode=servfail', 'RCODE=NOTIMP', 'result=denial', 'result=error', 'slower-than=50ms'}", "",
      "log q a.b. c. 10.0.0.0/8 rcodes 14 results 6 slower 50\n" },
    { "filter without a log", "", "--query-log-filter=name=a", "query-log is not set" },
    { "unquoted term", "query-log-filter = name=a", "", "error conf:1: " },
    { "unknown term", "", "--query-log-filter type=A", "usage --query-log-filter: \"type=A\" is not a term" },
    { "bad name in a term", "query-log-filter = 'name=*.a'", "", "conf:1: query-log-filter: \"*.a\" is not a zone" },
    { "bad client in a term", "query-log-filter = 'client=web'", "", "is not an address range" },
    { "bad rcode in a term", "query-log-filter = 'rcode=NODATA'", "", "is not an rcode" },
    { "bad result in a term", "query-log-filter = 'result=all'", "", "is not a result" },
    { "seconds in a term", "query-log-filter = 'slower-than=1s'", "", "not a number of milliseconds" },
    { "two times", "query-log-filter = {'slower-than=1', 'slower-than=2'}", "", "given twice" },

    { "unknown flag", "", "--cache 1M", "usage unknown flag \"--cache\"" },
    { "stray argument", "", "x", "usage unexpected argument \"x\"" },
    { "flag without a value", "", "--listen", "usage --listen: needs a value" },
    { "flag before a flag", "", "--control --check", "usage --control: needs a value" },
    { "empty flag", "", "--upstream=", "usage --upstream: needs a value" },
    { "two files", "", "--config conf", "usage --config: given twice" },
    { "bad flag value", "", "--cache-size 64Q",
      "usage --cache-size: unknown unit in \"64Q\" (use K, M or G)\n" },
    { "list in a flag", "", "--upstream ::1,::2", "repeat the flag" },
    { "newline in a value", "", "--tcp a\nb", "\"a?b\"" },
    { "bad file under a good flag", "max-ttl = x", "--max-ttl 1", "error conf:1: max-ttl: " },

    { "line after comments", "# a\n// b\n/* c\n d */\ntcp = on # e\ncache-size = 64Q", "",
      "error conf:6: cache-size: unknown unit in \"64Q\" (use K, M or G)\n" },
    { "line in a list", "listen = {\n::1, # a\n\nx }", "", "error conf:4: listen: " },
    { "line in a section", "zone a {\n}\nzone b {\n# c\ntcp = 2\n}", "", "error conf:5: tcp: " },
    { "line after an empty list", "forward = {\n\n}\ntcp = 2", "", "error conf:4: tcp: " },
    { "unknown setting", "\ncache_size = 1M", "", "error conf:2: cache_size: unknown setting" },
    { "nameless setting", "'' = 1", "", "error conf:1: expected a setting" },
    { "misplaced setting", "zone a { listen = ::1 }", "", "listen: not allowed in a zone section" },
    { "nested section", "zone a { zone b {} }", "", "zone: not allowed in a zone section" },
    { "no equals sign", "tcp true", "", "error conf:1: missing equal sign" },
    { "no value", "tcp =", "", "error conf:1: premature end of file" },
    { "no final brace", "\nzone a {\ntcp = true\n", "", "error conf:2: this { is never closed" },
    { "extra brace", "zone a {}\n}", "", "error conf:2: unexpected closing brace" },
    { "open quote", "\"tcp = true\n", "", "error conf:1: a quote is not closed" },
    { "open quote at a backslash", "control = \"\\", "", "error conf:1: a quote is not closed" },
    { "open comment", "\n/* a\ntcp = true", "", "error conf:2: this comment is never closed" },
    { "open variable", "control = \"${A\"\nzone a {}", "", "error conf:1: this ${ is never closed" },
    { "unset variable", "upstream = ${ND_TEST_UNSET}", "",
      "error conf:1: upstream: the environment variable ND_TEST_UNSET is not set" },
    { "unset variable in text", "tcp = on\ncontrol = \"/a/${ND_TEST_UNSET}/${ND_TEST_IP}\"", "--listen ::3",
      "error conf:2: control: the environment variable ND_TEST_UNSET is not set" },
    { "unset variable as a zone", "zone ${ND_TEST_UNSET} {}", "", "zone: the environment variable ND_TEST_UNSET" },
    { "nameless variable", "control = ${}", "", "error conf:1: ${} names no variable" },
    { "unset variable under a flag", "listen = {::2, \"${ND_TEST_UNSET}:53\"} max-ttl = ${ND_TEST_UNSET}",
      "--listen ::3 --max-ttl 1", "run\nlisten [::3]:53\n" },
    { "unset servers under flags", "upstream = ${ND_TEST_UNSET} zone a { upstream = ${ND_TEST_UNSET} }",
      "--forward .=::2 --forward a=::3", "zone . ([::2]:53) " LIMITS "\nzone a. ([::3]:53)" },
    { "unset server of another zone", "zone b { upstream = ${ND_TEST_UNSET} }",
      "--upstream ::2 --forward a=::3", "error conf:1: upstream: the environment variable ND_TEST_UNSET" },
    { "a section outranks the flag", "zone a { max-ttl = ${ND_TEST_UNSET} }", "--max-ttl 1",
      "error conf:1: max-ttl: the environment variable ND_TEST_UNSET" },
    { "stray star", "listen = *:53", "", "error conf:1: unexpected *" },
    { "stray plus", "listen + = ::1", "", "error conf:1: unexpected +" },
    { "dnsmasq's port", "upstream = 192.0.2.1#5353", "", "error conf:1: # starts a comment" },
    { "set twice", "tcp = true\ntcp = false", "", "error conf:2: tcp: already set on line 1" },
    { "list set twice", "upstream = ::2\nupstream = {::3}", "", "already set on line 1 (use +=" },
    { "list emptied", "upstream = ::2\nupstream = {}", "", "error conf:2: upstream: already set" },
    { "set twice in a section", "zone a { tcp = on\ntcp = on }", "", "conf:2: tcp: already set" },
    { "empty allow", "allow = {}", "", "error conf:1: allow: the list is empty" },
    { "duplicate zone", "zone a.b {\ntcp = on\n}\nzone A.b. {\ntcp = on\n}", "",
      "error conf:4: zone: \"A.b.\" already has a section on line 1" },
    { "identical zone", "zone a {}\nzone a {}", "", "conf:2: zone: \"a\" already has a section" },
    { "servers twice", "forward = 'a=::2'\nzone a { upstream = ::3 }", "",
      "error conf:2: upstream: \"a.\" also has servers from forward" },
    { "bad zone", "zone a..b {}", "", "error conf:1: zone: \"a..b\" is not a zone name" },
    { "wildcard zone", "zone '*.a' {}", "", "without a *" },
    { "Unicode zone", "zone b\xc3\xbc {}", "", "xn--" },
    { "empty zone", "forward = '=::2'", "", "\"\" is not a zone name" },
    { "unquoted forward", "forward = a=::2", "", "with the quotes" },
    { "host name", "forward = 'a=ns.example'", "", "forward: \"ns.example\" is not an IP address" },
    { "bad port", "listen = 127.0.0.1:65536", "", "listen: bad port" },
    { "bad scope", "upstream = fe80::1%no-such0", "", "upstream: no such interface" },
    { "bad prefix", "allow = 10.0.0.0/33", "", "allow: bad prefix length" },
    { "bad range", "allow = any", "", "allow: \"any\" is not an address range" },
    { "empty path", "control = ''", "", "control: the path is empty" },
    { "fraction", "cache-size = 1.5G", "", "\"1.5G\" is not a whole number" },
    { "negative", "max-stale = -1", "", "\"-1\" is not a whole number" },
    { "milliseconds", "max-ttl = 5ms", "", "unknown unit in \"5ms\" (use s, m, h or d)" },
    { "small cache", "cache-size = 65535", "", "(use at least 64K)" },
    { "overflowing size", "cache-size = 18014398509482048K", "", "out of range (use at most" },
    { "overflowing digits", "max-ttl = 99999999999999999999999", "", "(use at most 1h)" },
    { "long TTL", "max-negative-ttl = 3601", "", "(use at most 1h)" },
    { "long stale", "max-stale = 169h", "", "(use at most 7d)" },
    { "few pending", "max-pending = 3", "", "(use at least 4)" },
    { "many pending", "max-pending = 65537", "", "(use at most 65536)" },
};
/* clang-format on */

START_TEST(settings_load_or_say_why_not)
{
    setenv("ND_TEST_IP", "192.0.2.9", 1);
    write_file("resolv", "nameserver 192.0.2.1\n");
    expect(settings[_i].label, load(settings[_i].conf, settings[_i].flags), settings[_i].want);
}
END_TEST

static const char clean[] = "upstream = {\"192.0.2.1\", \"[::2]:54\"}\n"
                            "zone \"a.example\" {\n"
                            "    upstream = {\"::3\"}\n"
                            "    tcp = true\n"
                            "}\n"
                            "max-ttl = 1m\n";

/* clang-format off */
static const char *const spellings[] = {
    BOM "upstream = {192.0.2.1, [::2]:54}\r\n\r\nzone a.example {\r\nupstream = ::3\r\n"
        "tcp = true\r\n}\r\nmax-ttl = 1m\r\n",
    "upstream" NBSP "=" NBSP "{192.0.2.1, [::2]:54}\nzone a.example {\n" NBSP "upstream = ::3 tcp = on}\n"
        "max-ttl = 1m" NBSP "\n",
    "# old Mac\rupstream = {192.0.2.1, [::2]:54}\rzone a.example {upstream=::3 tcp=yes}\rmax-ttl=60",
    "UPSTREAM\t=\t{'192.0.2.1',\t'[::2]:54',}\nZone A.Example.\n{\n\tUpstream = ::3\n\tTCP = True\n}\n"
        "Max-TTL = 1M",
    "upstream = { # it's {first}\n192.0.2.1, // \"a\n[::2]:54/* b */\n}\nzone a.example /* c */ {\n"
        "upstream = ::3 tcp = true# d\n} max-ttl = /**/ 60s #",
};
/* clang-format on */

START_TEST(typed_files_read_like_clean_ones)
{
    char want[1024];
    snprintf(want, sizeof(want), "%.1000s", load(clean, ""));
    expect("clean", want, "zone a.example. ([::3]:53) tcp 60 ");
    ck_assert_str_eq(load(spellings[_i], ""), want);
}
END_TEST

/* The file is `before`, a number and `after`, once for each number. Defaults count too. */
static const struct {
    const char *before, *after;
    int limit;
    const char *want;
} limits[] = {
    { "listen += 127.0.0.1:", "", 64 - 2, "error conf:63: listen: too many values (at most 64)" },
    { "allow += ::", "", 1024 - 9, "error conf:1016: allow: too many values (at most 1024)" },
    { "upstream += 192.0.2.", "", 8, "error conf:9: upstream: too many values (at most 8)" },
    { "forward += 'a=192.0.2.", "'", 8, "error conf:9: forward: too many servers for a." },
    { "forward += 'z", "=::2'", 1000, "error conf:1001: forward: too many zones (at most 1000)" },
    { "zone z", " {}", 1000, "error conf:1001: zone: too many zones (at most 1000)" },
};

START_TEST(limits_are_reached_but_not_passed)
{
    static struct outcome conf;
    conf.s[0] = '\0';
    for (int n = 1; n <= limits[_i].limit; n++)
        put(&conf, "%s%d%s\n", limits[_i].before, n, limits[_i].after);
    expect("at the limit", load(conf.s, "--resolv-conf resolv"), "run\n");

    put(&conf, "%s%d%s\n", limits[_i].before, limits[_i].limit + 1, limits[_i].after);
    expect("past the limit", load(conf.s, "--resolv-conf resolv"), limits[_i].want);
}
END_TEST

START_TEST(control_path_fits_a_socket_address)
{
    char flags[256];
    snprintf(flags, sizeof(flags), "--control %0107d", 0);
    expect("107 bytes", load("", flags), "run\n");
    snprintf(flags, sizeof(flags), "--control %0108d", 0);
    expect("108 bytes", load("", flags), "the path is too long (at most 107 bytes)");
}
END_TEST

/* clang-format off */
static const struct {
    const char *label, *conf, *first, *second, *want;
} drop_ins[] = {
    { "adds a zone", "", "zone a { upstream = ::3 }", "", "zone a. ([::3]:53)" },
    { "adds to a list", "listen = ::4", "listen += ::5", "listen += {::6}",
      "listen [::4]:53 [::5]:53 [::6]:53\n" },
    { "adds to a default", "", "listen += {172.17.0.1}", "",
      "listen 127.0.0.1:53 [::1]:53 172.17.0.1:53\n" },
    { "replaces a list", "listen = {::4, ::5}", "listen = ::6", "", "listen [::6]:53\n" },
    { "says what each file loses", "local-zone = a", "\nlocal-zone += {b, c}", "local-zone = d",
      "warning conf.d/2.conf:1: local-zone: drops the 1 value from conf:1 (use += to add)\n"
      "warning conf.d/2.conf:1: local-zone: drops the 2 values from conf.d/1.conf:2 (use += to add)\n" },
    { "says what an empty list drops", "", "record = 'a A 192.0.2.1'", "record = {}",
      "warning conf.d/2.conf:1: record: drops the 1 value from conf.d/1.conf:1" },
    { "says which section is dropped", "\nzone a { tcp = true }", "zone A { max-ttl = 1 }", "",
      "warning conf.d/1.conf:1: zone: drops the section for \"A\" from conf:2\n" },
    { "no word of a default or a single value", "max-ttl = 1", "max-ttl = 2 listen = ::3", "listen += ::4",
      "conf.d/2.conf\ndefaults" },
    { "the last file wins", "max-ttl = 1", "max-ttl = 2", "max-ttl = 3", "udp 3 " },
    { "replaces a section", "zone a { upstream = ::3 tcp = true }", "", "zone A { upstream = ::4 }",
      "zone a. ([::4]:53) udp" },
    { "twice in one file", "max-ttl = 1", "max-ttl = 2\nmax-ttl = 3", "",
      "error conf.d/1.conf:2: max-ttl: already set on line 1" },
    { "a dangling link is watched", "", "", NULL, "files conf conf.d conf.d/1.conf conf.d/2.conf\n" },
};

static const struct {
    const char *label, *conf, *stubs, *upstreams, *want;
} config_maps[] = {
    { "absent", "", NULL, NULL, "files conf conf.d ./stubDomains ./upstreamNameservers resolv\n" },
    { "blank", "", "\r\n", "null", "zone . (192.0.2.1:53)" },
    { "empty", "", "{}", "[]", "zone . (192.0.2.1:53)" },
    { "stub", "max-ttl = 30", "{\"Corp.Example.\": [\"10.0.0.1:5353\", \"::3\"]}\r\n", NULL,
      "zone corp.example. (10.0.0.1:5353 [::3]:53) udp 30 " },
    { "upstreams", "", NULL, "[\"::3\", \"::4\"]", "zone . ([::3]:53 [::4]:53)" },
    { "a section keeps its limits", "zone a { tcp = true }", "{\"a\": [\"::3\"]}", NULL,
      "zone a. ([::3]:53) tcp" },
    { "our own servers win", "zone a { upstream = ::4 }", "{\"a\": [\"::3\"]}", NULL,
      "warning ./stubDomains: skipping \"a.\", which has servers already" },
    { "host name", "", "{\"a\": [\"ns.example\", \"::3\"], \"b\": [\"ns\"], \"c\": [\"::4\"]}", NULL,
      "zone a. ([::3]:53) " LIMITS "\nzone c. ([::4]:53)" },
    { "host name is reported", "", "{\"a\": [\"ns.example\"]}", NULL,
      "warning ./stubDomains: \"ns.example\" is not an IP address" },
    { "repeated key", "", "{\"a\": [\"::3\"], \"a\": [\"::4\"]}", NULL, "zone a. ([::4]:53)" },
    { "repeated key is reported", "", "{\"a\": [],\n\"a\": []}", NULL, "warning ./stubDomains:2: duplicate" },
    { "bad zone", "", "{\"*.a\": [\"::3\"], \"b\": [7, \"::4\"]}", NULL, ") " LIMITS "\nzone b. ([::4]:53)" },
    { "too many servers", "", NULL, "[\"::2\",\"::3\",\"::4\",\"::5\",\"::6\",\"::7\",\"::8\",\"::9\",\"::a\"]",
      "[::8]:53 [::9]:53) udp" },
    { "TLS and clear text", "", NULL, "[\"tls://[::3]#a\", \"::4\"]", "zone . ([::3]:853) tcp" },
    { "no usable upstream", "", NULL, "[\"ns.example\"]", "zone . (192.0.2.1:53)" },
    { "a zone hides an alias's target", "record = {'*.lan A 192.0.2.1', 'a.lan CNAME b.corp.lan'} "
      "local-zone = b.corp.lan", "{\"corp.lan\": [\"::3\"]}", NULL, "gives SERVFAIL until" },
    { "byte-order mark", "", BOM "{\"a\": [\"::3\"]}", NULL, "zone a. ([::3]:53)" },
    { "no list", "", "{\"a\": \"::3\"}", NULL, "warning ./stubDomains: expected a list" },
    { "no object", "", "[\"::3\"]", NULL, "warning ./stubDomains: expected an object" },
    { "not JSON", "", NULL, "\n[::3]", "warning ./upstreamNameservers:2: not JSON" },
    { "one file outlives the other", "", "{", "[\"::3\"]", "zone . ([::3]:53)" },
};
/* clang-format on */

START_TEST(conf_d_is_read_after_the_file)
{
    ck_assert_int_eq(mkdir("conf.d", 0700), 0);
    write_file("conf.d/1.conf", drop_ins[_i].first);
    write_file("conf.d/2.conf", drop_ins[_i].second);
    write_file("conf.d/3.conf.bak", "nonsense");
    if (!drop_ins[_i].second)
        ck_assert_int_eq(symlink("nowhere", "conf.d/2.conf"), 0);
    expect(drop_ins[_i].label, load(drop_ins[_i].conf, "--upstream ::2"), drop_ins[_i].want);
}
END_TEST

START_TEST(the_kube_dns_config_map_adds_servers)
{
    write_file("resolv", "nameserver 192.0.2.1\n");
    write_file("stubDomains", config_maps[_i].stubs);
    write_file("upstreamNameservers", config_maps[_i].upstreams);
    expect(config_maps[_i].label,
           load(config_maps[_i].conf, "--resolv-conf resolv --kube-dns-dir ."),
           config_maps[_i].want);
}
END_TEST

START_TEST(a_config_map_with_too_many_zones_is_served_in_part)
{
    static struct outcome stubs;
    for (int n = 0; n < 2 * ND_CONFIG_MAX_ZONES; n++)
        put(&stubs, "%c\"z%d\": [\"::3\"]", n ? ',' : '{', n);
    put(&stubs, "}");
    write_file("stubDomains", stubs.s);

    const char *got = load("", "--upstream ::2 --kube-dns-dir .");
    expect("served", got, "zone z999. ([::3]:53)");
    expect("reported", got, "too many zones (at most 1000) with \"z1000.\"; skipping it\n");
}
END_TEST

START_TEST(a_flood_of_warnings_is_cut_short_and_hides_no_other_kind)
{
    FILE *file = fopen("conf", "we");
    UNIT_REQUIRE(file);
    for (int n = 0; n < 10000; n++)
        fprintf(file, "record += 'a%d CNAME a0'\n", n);
    fclose(file);

    expect("cut short", load(NULL, "--upstream ::2 --hosts hosts"),
           "\"a9 CNAME a0\": gives SERVFAIL until it leads to a forwarded name or one in record "
           "or hosts, within 8 steps (any more like this are not shown)\ndefaults");

    static struct outcome stubs;
    for (int n = 0; n < 1000; n++)
        put(&stubs, "%c\"z%d\": [\"ns\"]", n ? ',' : '{', n);
    put(&stubs, "}");
    write_file("stubDomains", stubs.s);
    expect("a later kind", load("", "--kube-dns-dir . --resolv-conf resolv"),
           "not shown)\nwarning resolv: no such file");
}
END_TEST

static char *all_sources[] = { "neardnsd",         "--config=conf",
                               "--kube-dns-dir=.", "--resolv-conf=resolv",
                               "--hosts=hosts",    "--hosts=more" };

static const char *const followed_files[] = { "stubDomains", "resolv", "hosts", "more" };

/* Gives each of those files a value that ends in the digit. */
static void write_followed_files(int digit)
{
    const char *const parts[][2] = {
        { "{\"a\": [\"::1", "\"]}" },
        { "options use-vc\nnameserver ::2", "" },
        { "0.0.0.0 hosts", "" },
        { "0.0.0.0 more", "" },
    };
    for (size_t i = 0; i < ND_LEN(parts); i++) {
        char text[64];
        snprintf(text, sizeof(text), "%s%d%s", parts[i][0], digit, parts[i][1]);
        remove(followed_files[i]);
        write_file(followed_files[i], text);
    }
}

/* Expects every file's value to end in `digit`, except that file `kept` still has the value 1. */
static void expect_followed_files(const struct nd_config *config, int digit, int kept)
{
    char want[64];
    for (int i = 0; i < 2; i++) {
        snprintf(want, sizeof(want), "[::%d%d]:53", i + 1, i == kept ? 1 : digit);
        ck_assert_str_eq(nd_addr_text(config->zones[1 - i].servers).s, want);

        struct nd_name name;
        snprintf(want, sizeof(want), "%s%d", followed_files[2 + i], 2 + i == kept ? 1 : digit);
        ck_assert_int_eq(nd_name_parse(want, &name), 0);
        ck_assert_msg(nd_records_count(&config->records, name.wire) == 1, "%s is missing", want);
    }
    ck_assert_uint_eq(config->records.count, 2);
    ck_assert(config->zones[0].tcp && !config->zones[1].tcp);
}

START_TEST(each_source_keeps_its_last_good_values)
{
    struct nd_config *config, *next;
    struct nd_config_error error;
    write_file("conf", "max-ttl = 7");
    write_followed_files(1);
    ck_assert_int_eq(nd_config_load(ND_LEN(all_sources), all_sources, &config, &error), 0);

    /* From the second round on, neardns.conf has an error too. */
    for (int digit = 2; digit <= 4; digit++) {
        write_followed_files(digit);
        ck_assert(remove(followed_files[_i]) == 0 && mkdir(followed_files[_i], 0700) == 0);
        int ret = nd_config_reload(ND_LEN(all_sources), all_sources, config, &next, &error);
        ck_assert_int_eq(ret, digit == 2 ? 0 : -EINVAL);
        if (ret < 0) {
            ND_AUTO(nd_config_freep) struct nd_config *refused = next;
            next = nd_config_follow(config, refused);
        }
        nd_config_free(config);
        config = next;

        expect_followed_files(config, digit, _i);
        expect("fault", config->source_error, followed_files[_i]);
        ck_assert_uint_eq(config->zones[0].max_ttl_s, 7);
        ck_assert(nd_config_stamp(config) == config->stamp);
        write_file("conf", digit % 2 ? "nonsense" : "more nonsense");
        ck_assert(nd_config_stamp(config) != config->stamp);
    }
    nd_config_free(config);
}
END_TEST

START_TEST(unreadable_files_are_errors)
{
    expect("missing", load(NULL, ""), "error conf: cannot read the file: No such file");
    expect("directory", load_args("--config ."), "error .: cannot read the file: Is a directory");
    expect("directory", load("", "--resolv-conf ."), "warning .: cannot read the file: Is a dir");

    write_bytes("conf", "\xff\xfet\0c\0", 6);
    expect("UTF-16", load(NULL, ""), "error conf:1: the file has a zero byte");

    static char blank[ND_CONFIG_MAX_FILE_BYTES + 1];
    memset(blank, '\n', sizeof(blank));
    write_bytes("conf", blank, sizeof(blank) - 1);
    expect("largest", load(NULL, ""), "run\n");
    write_bytes("conf", blank, sizeof(blank));
    expect("too large", load(NULL, ""), "error conf: the file is too large (at most 1M)");

    ck_assert_int_eq(unlink("conf"), 0);
    ck_assert_int_eq(mkfifo("conf", 0600), 0);
    expect("pipe", load(NULL, ""), "error conf: a pipe cannot be read again");
}
END_TEST

START_TEST(default_file_is_watched_even_if_missing)
{
    expect("no --config", load_args("--upstream ::2"),
           "files " ND_CONFIG_DEFAULT_FILE " " ND_CONFIG_DIR "/conf.d\n");
}
END_TEST

START_TEST(a_load_owes_nothing_to_the_last)
{
    expect("first", load("zone a { upstream = ::2 }", ""), "zone a. ([::2]:53)");
    expect("broken", load("zone b { tcp = true control = \"\\9\" }", ""), "error ");
    expect("broken in a string", load("control = \"a\\9\"", ""), "error conf:1: bad escape");
    expect("mended", load("upstream = ::3 zone c {}", ""),
           "zone . ([::3]:53) " LIMITS "\nzone c. ([::3]:53) " LIMITS "\nfiles");
}
END_TEST

/* clang-format off */
static const struct {
    const char *label, *text, *want;
} resolv_confs[] = {
    { "other lines", "search a\n#nameserver ::9\nnameservers ::8\n???\nnameserver ::2\noptions x",
      "([::2]:53) " LIMITS "\nfiles conf conf.d resolv\ndefaults" },
    { "as typed", BOM "NameServer\t::2\r\n\r\n  nameserver ::3#a\nnameserver ::4 ; b\nnameserver ::5",
      "([::2]:53 [::3]:53 [::4]:53 [::5]:53)" },
    { "use-vc", "nameserver ::2\noptions ndots:2 use-vc # a\n", "([::2]:53) tcp" },
    { "scope", "nameserver fe80::1%lo\n", "([fe80::1%lo]:53)" },
    { "unknown scope", "nameserver 2001:db8::1%en99\nnameserver [2001:db8::2%]:54\n", "([2001:db8::1]:53 [2001:db8::2]:54)" },
    { "needless scope", "nameserver 2001:db8::1%lo\nnameserver 2001:db8::1\n", "([2001:db8::1]:53)" },
    { "own address with a scope", "nameserver ::1%lo\nnameserver ::2\n", "([::2]:53)" },
    { "unusable scope", "nameserver fe80::1%en99\nnameserver 192.0.2.1%lo\nnameserver ::2\n", "([::2]:53) " LIMITS "\nfiles conf conf.d resolv\nwarning resolv:1: skipping a nameserver" },
    { "old forms of IPv4", "nameserver 10.1\nnameserver 192.0.2.010\nnameserver 0xc0000209\n", "(10.0.0.1:53 192.0.2.8:53 192.0.2.9:53)" },
    { "use-vc with a comma", "nameserver ::2\noptions use-vc, ndots:2\n", "([::2]:53) tcp" },
    { "port", "nameserver 127.0.0.1:5353\n", "(127.0.0.1:5353)" },
    { "repeats", "nameserver ::2\nnameserver ::3\nnameserver 0::2\n", "([::2]:53 [::3]:53)" },
    { "bad address", "\r\nnameserver a.example\nnameserver\nnameserver ::2\n",
      "([::2]:53) " LIMITS "\nfiles conf conf.d resolv\nwarning resolv:2: skipping a nameserver" },
    { "own address takes no place",
      "nameserver ::1\nnameserver ::2\nnameserver ::3\nnameserver ::4\nnameserver ::5\n"
      "nameserver ::6\nnameserver ::7\nnameserver ::8\nnameserver ::9\nnameserver ::a\n",
      "[::8]:53 [::9]:53) " LIMITS "\nfiles conf conf.d resolv\nwarning resolv: skipping [::1]:53" },
    { "own address alone", "nameserver 127.0.0.1\n", "warning resolv: no server is left for \".\"" },
    { "empty", "", "() " LIMITS "\nfiles conf conf.d resolv\nwarning resolv: no nameserver" },
    { "missing", NULL, "() " LIMITS "\nfiles conf conf.d resolv\nwarning resolv: no such file" },
};
/* clang-format on */

START_TEST(root_servers_come_from_resolv_conf)
{
    write_file("resolv", resolv_confs[_i].text);
    expect(resolv_confs[_i].label, load("resolv-conf = resolv", ""), resolv_confs[_i].want);
}
END_TEST

START_TEST(tcp_setting_outranks_use_vc)
{
    write_file("resolv", "nameserver ::2\noptions use-vc\n");
    const char *got =
        load("resolv-conf = resolv\nzone a { tcp = false }\nzone b { max-ttl = 1 }", "");
    expect("set", got, "zone a. ([::2]:53) udp");
    expect("inherited", got, "zone b. ([::2]:53) tcp");
}
END_TEST

START_TEST(resolv_conf_parser_stays_within_its_bounds)
{
    static struct outcome text;
    put(&text, "nameserver %0200d\n", 0);
    for (int n = 1; n <= ND_RESOLV_CONF_MAX_SERVERS + 1; n++)
        put(&text, "nameserver 192.0.2.%d\n", n);

    struct nd_resolv_conf got;
    nd_resolv_conf_parse(text.s, strlen(text.s), &got);
    ck_assert_uint_eq(got.server_count, ND_RESOLV_CONF_MAX_SERVERS);
    ck_assert_uint_eq(got.bad_line, 1);

    nd_resolv_conf_parse("nameserver ::23", strlen("nameserver ::2"), &got);
    ck_assert_str_eq(nd_addr_text(&got.servers[0]).s, "[::2]:53");
}
END_TEST

START_TEST(sample_file_shows_each_default)
{
    const struct nd_setting *setting = &nd_settings[_i];
    char start[64], line[512], want[2048];
    snprintf(start, sizeof(start), "\n#%s = ", setting->name);
    const char *sample = read_document(ND_SOURCE_DIR "/conf/neardns.conf");
    expect("neardns.conf", sample, start);

    /* Uncommenting the sample's line must change nothing, except that the setting counts as
     * given. */
    snprintf(want, sizeof(want), "%.2000s", load(sample, ""));
    *strstr(want, "defaults:") = '\0';
    ck_assert_int_eq(sscanf(strstr(sample, start), "\n#%511[^\n]", line), 1);
    expect(line, load(line, ""), want);
}
END_TEST

START_TEST(help_and_manuals_cover_each_setting)
{
    const struct nd_setting *setting = &nd_settings[_i];
    char want[512];

    snprintf(want, sizeof(want), "\n.TP\n.BR %s \" = ", setting->name);
    const char *page = read_document(ND_SOURCE_DIR "/docs/man/neardns.conf.5");
    expect("neardns.conf.5", page, want);
    const char *stated = strstr(strstr(page, want), "\nDefault: ");
    ck_assert_ptr_nonnull(stated);
    ck_assert_int_eq(sscanf(stated, "\nDefault: %511[^\n]", want), 1);
    ck_assert_str_eq(want, setting->default_text ?: "none");

    snprintf(want, sizeof(want), " --%s ", setting->name);
    expect("neardnsd.8", read_document(ND_SOURCE_DIR "/docs/man/neardnsd.8"), want);

    FILE *file = fopen("conf", "we");
    ck_assert_ptr_nonnull(file);
    nd_config_help(file);
    fclose(file);
    snprintf(want, sizeof(want), "\n  --%s", setting->name);
    expect("--help", read_document("conf"), want);
}
END_TEST

START_TEST(manual_example_loads)
{
    char *example = strstr(read_document(ND_SOURCE_DIR "/docs/man/neardns.conf.5"), ".EX\n");
    ck_assert_ptr_nonnull(example);
    *strstr(example, ".EE\n") = '\0';
    expect("example", load(example + strlen(".EX\n"), ""),
           "zone db.corp.example. (10.0.0.1:53 10.0.0.2:53) udp 3600 30 0 ");
}
END_TEST

Suite *unit_suite(void)
{
    Suite *suite = suite_create("config");
    TCase *tests = unit_case(suite, "config");

    /* The host's addresses decide which servers are the daemon itself, so use a private network. */
    tcase_add_checked_fixture(tests, unit_enter_network, NULL);
    tcase_add_checked_fixture(tests, enter_directory, leave_directory);
    tcase_add_test(tests, defaults_need_no_settings);
    UNIT_ADD_ROWS(tests, settings_load_or_say_why_not, settings);
    UNIT_ADD_ROWS(tests, typed_files_read_like_clean_ones, spellings);
    UNIT_ADD_ROWS(tests, limits_are_reached_but_not_passed, limits);
    tcase_add_test(tests, control_path_fits_a_socket_address);
    UNIT_ADD_ROWS(tests, conf_d_is_read_after_the_file, drop_ins);
    UNIT_ADD_ROWS(tests, the_kube_dns_config_map_adds_servers, config_maps);
    tcase_add_test(tests, a_config_map_with_too_many_zones_is_served_in_part);
    tcase_add_test(tests, a_flood_of_warnings_is_cut_short_and_hides_no_other_kind);
    UNIT_ADD_ROWS(tests, each_source_keeps_its_last_good_values, followed_files);
    tcase_add_test(tests, unreadable_files_are_errors);
    tcase_add_test(tests, default_file_is_watched_even_if_missing);
    tcase_add_test(tests, a_load_owes_nothing_to_the_last);
    UNIT_ADD_ROWS(tests, root_servers_come_from_resolv_conf, resolv_confs);
    tcase_add_test(tests, tcp_setting_outranks_use_vc);
    tcase_add_test(tests, resolv_conf_parser_stays_within_its_bounds);
    tcase_add_loop_test(tests, sample_file_shows_each_default, 0, ND_SETTING_COUNT);
    tcase_add_loop_test(tests, help_and_manuals_cover_each_setting, 0, ND_SETTING_COUNT);
    tcase_add_test(tests, manual_example_loads);
    return suite;
}
