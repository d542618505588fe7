/* Tests the conversion of a Corefile to settings, and the messages about what cannot be converted.
 */
#include <errno.h>
#include <string.h>

#include "import/import.h"
#include "unit.h"

/* Each of these is one line, and converts completely. */
#define CLUSTER "cluster.local { forward . __PILLAR__CLUSTER__DNS__ }\n"
#define BASE ". { forward . 192.0.2.1 } " CLUSTER

/* These put their argument on line 2. */
#define IN_ROOT(text) ". {\n" text "\nforward . 192.0.2.1\n}\n" CLUSTER
#define IN_ZONE(text) BASE "a.test { " text "\n}\n"
#define IN_FORWARD(text) IN_ZONE("forward . 10.0.0.1 { " text " }")
#define KEYS(text) BASE text " { forward . 10.0.0.1 }\n"
#define ZONE(name, server) "zone \"" name "\" {\n    upstream = {\"" server "\"}\n"
#define CLUSTER_ZONE(name) ZONE(name, "${KUBE_DNS_UPSTREAM_SERVICE_HOST}") "    kubernetes = true\n"
#define UNCACHED "    max-ttl = 0s\n    max-negative-ttl = 0s\n    max-stale = 0s\n"
#define FILTERED UNCACHED "    filter-aaaa = true\n"
#define TERM(text) "query-log-filter += {\"" text "\"}\n"
#define CNAME(target) "answer \"{{ .Name }} 60 IN CNAME " target "\""
#define TO_CLUSTER(key, server) ". { forward . 192.0.2.1 }\n" key " { forward . " server " }"

static const struct {
    const char *corefile, *want, *unwanted;
} carried[] = {
    { KEYS("DNS://A.Test.:53"), ZONE("a.test", "10.0.0.1"), NULL },
    { KEYS("a.test,\nb.test"), ZONE("b.test", "10.0.0.1"), NULL },
    { KEYS("a.test\u00a0b.test"), ZONE("b.test", "10.0.0.1"), NULL },
    { KEYS("10.1.0.0/16"), ZONE("1.10.in-addr.arpa", "10.0.0.1"), NULL },
    { KEYS("10.1.7.0/22:53"), ZONE("4.1.10.in-addr.arpa", "10.0.0.1"), "\"8.1.10" },
    { KEYS("10.1.4.0/22"), ZONE("7.1.10.in-addr.arpa", "10.0.0.1"), "\"3.1.10" },
    { KEYS("fc00::/7"), ZONE("d.f.ip6.arpa", "10.0.0.1"), "\"e.f" },
    { IN_ZONE("FORWARD . \"10.0.0.1:54\"# 10.0.0.2"), ZONE("a.test", "10.0.0.1:54"), NULL },
    { IN_ZONE("forward . tls://10.0.0.1"), ZONE("a.test", "tls://10.0.0.1#10.0.0.1"), NULL },
    { IN_ZONE("forward . tls://10.0.0.1:53 { tls_servername NS.test }"),
      ZONE("a.test", "tls://10.0.0.1:53#ns.test"), NULL },
    { IN_FORWARD("force_tcp\nmax_concurrent 9"), "tcp = true\n    max-pending = 9\n", NULL },
    { IN_ROOT("forward a.test 10.0.0.1 { except b.a.test }"), ZONE("b.a.test", "192.0.2.1"), NULL },
    { IN_ROOT("cache"), "max-ttl = 3600s\n    max-negative-ttl = 1800s\n", NULL },
    { IN_ROOT("cache 9 { denial 1 4 }"), "max-ttl = 9s\n    max-negative-ttl = 4s\n", NULL },
    { IN_ROOT("cache 9 { disable denial\ndenial 1 4 }"), "= 9s\n    max-negative-ttl = 0s", NULL },
    { IN_ROOT("cache { serve_stale 1m30s }"), "max-stale = 90s", NULL },
    { IN_ROOT("cache 9 a.test"), ZONE("a.test", "192.0.2.1") "    max-ttl = 9s", NULL },
    { IN_ROOT("cache 9 a.test"), ZONE(".", "192.0.2.1") "    max-ttl = 0s", NULL },
    { IN_ROOT("hosts { ::1 A.test\nno_reverse\nfallthrough }"), "a.test. 3600 AAAA ::1", "PTR" },
    { IN_ROOT("hosts { 10.0.0.7 a.test\nfallthrough }\ncache 9"),
      "7.0.0.10.in-addr.arpa. 9 PTR a.test.", NULL },
    { IN_ROOT("cache { success 9984 30 10 }"), "min-ttl = 10s", NULL },
    { IN_ROOT("cache { success 9984 30 0\ndenial 9984 5 0 }"), "max-ttl = 30s", "min-ttl =" },
    { IN_ROOT("loadbalance"), ZONE(".", "192.0.2.1") UNCACHED "}", NULL },
    { BASE, ZONE(".", "192.0.2.1") UNCACHED "    rotate = false\n}", "query-log" },

    { IN_ROOT("log"), "query-log = \"-\"\n\n", "query-log-filter" },
    { IN_ROOT("log"), "blocks without this directive are logged too", NULL },
    { IN_ROOT("log . {combined} { class denial error }"),
      "\"-\"\n" TERM("result=denial") TERM("result=error") "\n", NULL },
    { IN_ROOT("log a.test \"{name} {rcode}\" { class all }"), "\"-\"\n" TERM("name=a.test") "\n",
      "logged too" },
    { IN_ZONE("log test b.example\nforward . 10.0.0.1"), "\"-\"\n" TERM("name=a.test") "\n", NULL },
    { IN_ROOT("log a.test { class error }\nlog b.test"), "one filter for all zones", "result=" },
    { IN_ROOT("log 10.0.0.0/10"), "every name is logged", "name=" },
    { IN_ROOT("log cluster.local"), "zone", "query-log" },

    { IN_ROOT("template ANY AAAA { rcode NOERROR }"), ZONE(".", "192.0.2.1") FILTERED, NULL },
    { IN_ROOT("template IN AAAA a.test"), ZONE("a.test", "192.0.2.1") FILTERED,
      ZONE(".", "192.0.2.1") FILTERED },
    { IN_ROOT("template ANY AAAA { rcode NXDOMAIN }"), "always gave NXDOMAIN", NULL },
    { IN_ROOT("rewrite stop type AAAA A"), ZONE(".", "192.0.2.1") FILTERED, NULL },
    { IN_ROOT("rewrite name A.test b.test.\ncache 9"), "{\"a.test. 9 CNAME b.test.\"}", "*." },
    { IN_ROOT("rewrite stop name exact a.test b.test answer auto"), "3600 CNAME b.test.", NULL },
    { BASE "a.test { rewrite name a.test b.test\nforward . 192.0.2.1 }", "CNAME b.test.", NULL },
    { IN_ROOT("template IN ANY a.test { " CNAME("b.cluster.local") " }"),
      "{\"a.test. 60 CNAME b.cluster.local.\"}\nrecord += {\"*.a.test. 60 CNAME b.cluster", NULL },
    { IN_ROOT("template IN A test { match ^a[.]test\\.$\n" CNAME("b.test") "\nfallthrough }"),
      "{\"a.test. 60 CNAME b.test.\"}", "*." },

    { TO_CLUSTER("$DNS_DOMAIN:53", "$DNS_SERVER_IP"), CLUSTER_ZONE("cluster.local"), NULL },
    { TO_CLUSTER("{{ .Values.clusterDomain }}:53", "{{ pillar['dns_server'] }}"),
      CLUSTER_ZONE("cluster.local"), NULL },
    { TO_CLUSTER("k8s.test", "__PILLAR__CLUSTER__DNS__"), CLUSTER_ZONE("k8s.test"), NULL },
    { TO_CLUSTER("cluster.local", "10.96.0.10:53"), CLUSTER_ZONE("cluster.local"), NULL },
    { TO_CLUSTER("cluster.local", "10.96.0.10:54"), ZONE("cluster.local", "10.96.0.10:54"), NULL },
};

START_TEST(a_corefile_is_carried_over)
{
    ND_AUTO(nd_import_deinit) struct nd_import import = { 0 };
    const char *corefile = carried[_i].corefile;
    ck_assert_int_eq(nd_import_corefile(corefile, strlen(corefile), ND_IMPORT_WHOLE, &import), 0);
    ck_assert_pstr_eq(import.leftovers ? import.leftovers->text : NULL, NULL);
    ck_assert_msg(strstr(import.conf, carried[_i].want), "%s", corefile);
    ck_assert(!carried[_i].unwanted || !strstr(import.conf, carried[_i].unwanted));
}
END_TEST

/* The first message about each of these Corefiles must be for line 2. */
static const struct message_row {
    const char *corefile, *want;
} left_over[] = {
    { IN_ROOT("whoami"), "whoami: neardns has nothing like it" },
    { IN_ROOT("\x1b[2J"), "?[2J: " },
    { IN_ROOT("import more/*"), "import more/*: other files are not read" },
    { IN_ROOT("bind 169.254.25.10"), "add it to listen" },
    { IN_ROOT("health { lameduck 5s }"), "lameduck: " },
    { IN_ROOT("prometheus :9153"), "port 9253" },
    { IN_ROOT("bufsize 512"), "the blocks differ" },
    { IN_ROOT("loadbalance weighted file"), "no weights" },
    { IN_ROOT("cache 7200"), "from 1 to 3600" },
    { IN_ROOT("cache { denial 9984 30 10 }"), "raises no denial's TTL" },
    { IN_ROOT("log { class nodata }"), "write class with" },
    { IN_ROOT("rewrite name suffix .a.test .b.test"), "rewrite: only" },
    { IN_ROOT("rewrite name regex (.*) b.test"), "rewrite: only" },
    { IN_ROOT("rewrite type ANY HINFO"), "rewrite: only" },
    { IN_ROOT("rewrite name a.test b.cluster.local"), "this block's servers" },
    { IN_ROOT("rewrite name a.cluster.local b.test"), "never looks for it" },
    { IN_ROOT("rewrite name a.test b.test\nrewrite name b.test a.test"), "another alias" },
    { IN_ROOT("rewrite name a.test b.test\nhosts { ::1 a.test\nfallthrough }"), "another record" },
    { IN_ROOT("template ANY AAAA { rcode SERVFAIL }"), "template: only" },
    { IN_ROOT("template ANY AAAA { match ^a }"), "template: only" },
    { IN_ROOT("template ANY A { rcode NOERROR }"), "template: only" },
    { IN_ROOT("template IN ANY { " CNAME("b.test") " }"), "one host's name" },
    { IN_ROOT("template IN ANY test { " CNAME("b.test") " }"), "another alias" },
    { IN_ROOT("template IN ANY a.test { " CNAME("b.test") " }\ncache 9 x.a.test"), "a zone below" },
    { IN_ROOT("template IN ANY a.test { " CNAME("{{ .Name }}b.test") " }"), "template: only" },
    { IN_ROOT("template IN ANY { match ^a.test.$\n" CNAME("b.test") " }"), "template: only" },
    { IN_ROOT("template IN ANY { match ^a[.]test[.]$\n" CNAME("b.test") " }"), "fallthrough" },
    { IN_ROOT("cache { success 1000000 }"), "raise cache-size" },
    { IN_ROOT("cache { disable denial a.test }"), "disable: " },
    { IN_ROOT("cache { serve_stale 200h }"), "at most 7d" },
    { IN_ROOT("hosts /etc/more { fallthrough }"), "mount the file" },
    { IN_ROOT("hosts { 10.0.0.7 a.test }"), "without a plain fallthrough" },
    { IN_ROOT("hosts { 10.0.0.7 a.cluster.local\nfallthrough }"), "never looks for it" },
    { IN_ROOT("forward a.cluster.local 10.0.0.1"), "gets its names first" },
    { IN_ZONE("errors"), "has no servers" },
    { IN_ZONE("view inside { expr true }"), "whole block is left out" },
    { IN_ZONE("forward . /etc/resolv.conf"), "cannot follow resolv.conf" },
    { IN_ZONE("forward . ns.test"), "not an IP address" },
    { IN_ZONE("forward . 10.0.0.1 tls://10.0.0.2"), "use TLS or none" },
    { IN_ZONE("forward . ::1 ::2 ::3 ::4 ::5 ::6 ::7 ::8 ::9"), "::9: left out" },
    { IN_ZONE("forward . {$SERVER}"), "set it in the DaemonSet" },
    { IN_FORWARD("except b.a.test"), "\"b.a.test\": has no servers" },
    { IN_FORWARD("policy round_robin"), "in their order" },
    { IN_FORWARD("tls cert key"), "no client certificate" },
    { IN_FORWARD("max_concurrent 1"), "from 4 to 65536" },
    { IN_FORWARD("next NXDOMAIN"), "next: " },
    { KEYS("a.test:5353"), "ports cannot have zones" },
    { KEYS("grpc://a.test"), "plain DNS" },
    { KEYS("*.a.test"), "not a zone" },
    { KEYS("Cluster.Local."), "line 1 has this zone too" },
    { "\n.:1053 { forward . __PILLAR__CLUSTER__DNS__ }", "served on port 53" },
    { TO_CLUSTER("k8s.test in-addr.arpa ip6.arpa", "10.96.0.10"), "the cluster's domain; if" },
};

static const struct message_row refused[] = {
    { "\n. {\nforward . 10.0.0.1", "never closed" },
    { ". {\nlog \"a }", "quote is never closed" },
    { ".:53{\n}", "closes nothing" },
    { ". { }\n{ }", "follows no zone" },
    { "\n(a) { import a }\n. { import a }", "without end" },
    { "\na { a { a { a { a { a { a { a { a { a { a { a { a { a { a { a { a {", "nested" },
    { "\n10.0.0.0/9 11.0.0.0/9 12.0.0.0/9 13.0.0.0/9 14.0.0.0/9 15.0.0.0/9 16.0.0.0/9 17.0.0.0/9 { "
      "}",
      "over 1000 zones" },
    { "data:\n  Corefile: >\n    . { }", "Corefile: |" },
    { "Corefile: |\nCorefile: |\n", "a second Corefile" },
};

static void expect_message(const struct message_row *row, int ret)
{
    ND_AUTO(nd_import_deinit) struct nd_import import = { 0 };
    ck_assert_int_eq(
        nd_import_corefile(row->corefile, strlen(row->corefile), ND_IMPORT_WHOLE, &import), ret);
    ck_assert_msg(import.leftovers, "%s", row->corefile);
    ck_assert_msg(strstr(import.leftovers->text, row->want), "%s", import.leftovers->text);
    ck_assert_uint_eq(import.leftovers->line, 2);
    ck_assert(ret == 0 ? strstr(import.conf, "\nzone \"") != NULL : !import.conf);
}

START_TEST(a_leftover_is_named_and_the_rest_is_kept)
{
    expect_message(&left_over[_i], 0);
}
END_TEST

START_TEST(broken_input_gives_no_settings)
{
    expect_message(&refused[_i], -EINVAL);
}
END_TEST

Suite *unit_suite(void)
{
    Suite *suite = suite_create("import");
    TCase *tcase = unit_case(suite, "import");
    UNIT_ADD_ROWS(tcase, a_corefile_is_carried_over, carried);
    UNIT_ADD_ROWS(tcase, a_leftover_is_named_and_the_rest_is_kept, left_over);
    UNIT_ADD_ROWS(tcase, broken_input_gives_no_settings, refused);
    return suite;
}
