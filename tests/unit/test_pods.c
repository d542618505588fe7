/* Tests how pods get their names: the CNI's result files, the roster that neardns-node makes from
 * them, and the daemon's table. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "node/naming/roster.h"
#include "pods/cni.h"
#include "unit.h"
#include "util/macro.h"
#include "util/timers.h"

#define ARGS(space, name) \
    "\"cniArgs\":[[\"K8S_POD_NAME\",\"" name "\"],[\"K8S_POD_NAMESPACE\",\"" space "\"]]"
#define IPS(list) "\"result\":{\"ips\":[" list "]}"
#define IP(text) "{\"address\":\"" text "\"}"
#define RESULT(name, list) "{" ARGS("shop", name) "," IPS(list) "}"

static const struct {
    const char *label, *text, *want; /* the addresses of shop/web, or NULL if it is refused */
} results[] = {
    { "one address", RESULT("web", IP("10.0.0.5/24")), "10.0.0.5 " },
    { "dual stack", RESULT("web", IP("10.0.0.5/32") "," IP("fd00::5/64")), "10.0.0.5 fd00::5 " },
    { "CNI 0.2",
      "{" ARGS("shop", "web") ",\"result\":{\"ip4\":{\"ip\":\"10.0.0.5/24\"},"
                              "\"ip6\":{\"ip\":\"fd00::5/64\"}}}",
      "10.0.0.5 fd00::5 " },
    { "odd entries", RESULT("web", "null,7," IP("x") "," IP("10.0.0.5/24")), "10.0.0.5 " },
    { "odd annotations",
      "{\"a\":\"\\u0000\",\"b\":18446744073709551615," ARGS("shop",
                                                            "web") "," IPS(IP("10.0.0.5/24")) "}",
      "10.0.0.5 " },
    { "loopback", RESULT("web", IP("127.0.0.1/8") "," IP("::1/128")), NULL },
    { "no address", RESULT("web", ""), NULL },
    { "no arguments, as from an old libcni", "{" IPS(IP("10.0.0.5/24")) "}", NULL },
    { "no name", RESULT("", IP("10.0.0.5/24")), NULL },
    { "an escape sequence", RESULT("web\\u001b[2J", IP("10.0.0.5/24")), NULL },
    { "a second line", RESULT("web\\n10.0.0.6 a/b", IP("10.0.0.5/24")), NULL },
    { "a zero byte", RESULT("web\\u0000x", IP("10.0.0.5/24")), NULL },
    { "a second slash", RESULT("a/web", IP("10.0.0.5/24")), NULL },
    { "not an object", "[]", NULL },
    { "empty, as after a crash", "", NULL },
};

START_TEST(a_result_gives_the_pod_and_its_addresses)
{
    struct nd_cni_result result;
    int ret = nd_cni_result_parse(results[_i].text, strlen(results[_i].text), &result);
    ck_assert_msg(ret == (results[_i].want ? 0 : -EINVAL), "%s", results[_i].label);
    if (ret < 0)
        return;

    char found[200] = "";
    for (size_t i = 0, len = 0; i < result.address_count; i++)
        len += snprintf(found + len, sizeof(found) - len, "%s ",
                        nd_addr_host_text(&result.addresses[i]).s);
    ck_assert_str_eq(result.pod, "shop/web");
    ck_assert_str_eq(found, results[_i].want);
}
END_TEST

START_TEST(the_longest_name_is_taken_and_a_longer_one_is_not_cut)
{
    for (int len = 253; len <= 254; len++) {
        char text[600];
        snprintf(text, sizeof(text), "{" ARGS("%063d", "%0*d") "," IPS(IP("10.0.0.5/24")) "}", len,
                 0, 0);
        struct nd_cni_result result;
        ck_assert_int_eq(nd_cni_result_parse(text, strlen(text), &result),
                         len == 253 ? 0 : -EINVAL);
    }
}
END_TEST

static struct nd_pod_names names;

static const char *find(const char *address)
{
    union nd_addr addr;
    ck_assert_int_eq(nd_addr_parse(address, 53, &addr), 0);
    return nd_pod_names_find(&names, &addr) ?: "none";
}

static void load(const char *text)
{
    nd_pod_names_deinit(&names);
    ck_assert_int_eq(nd_pod_names_parse(text, strlen(text), &names), 0);
}

START_TEST(the_table_finds_either_family_and_skips_odd_lines)
{
    ck_assert_str_eq(find("10.0.0.5"), "none");
    load(
        "10.0.0.5 shop/web\n\nnonsense\n10.0.0.6 shop/\x1b[2J\nfd00::5 shop/web\n10.0.0.7 shop/cu");
    ck_assert_uint_eq(names.count, 2);
    ck_assert_str_eq(find("10.0.0.5:40000"), "shop/web");
    ck_assert_str_eq(find("::ffff:10.0.0.5"), "shop/web");
    ck_assert_str_eq(find("fd00::5"), "shop/web");
    ck_assert_str_eq(find("fd01::5"), "none");
    ck_assert_str_eq(find("10.0.0.7"), "none");
}
END_TEST

static char folder[32];
static int folder_fd;
static struct nd_roster roster;

static void make_folder(void)
{
    snprintf(folder, sizeof(folder), "/tmp/neardns-pods-XXXXXX");
    ck_assert(mkdtemp(folder));
    folder_fd = open(folder, O_DIRECTORY);
}

static void remove_folder(void)
{
    DIR *dir = fdopendir(folder_fd);
    for (const struct dirent *entry; dir && (entry = readdir(dir));)
        unlinkat(folder_fd, entry->d_name, 0);
    if (dir)
        closedir(dir);
    rmdir(folder);
    nd_roster_deinit(&roster);
    nd_pod_names_deinit(&names);
}

static void put(const char *file, time_t modified, const char *text)
{
    ND_AUTO(nd_closep) int fd = openat(folder_fd, file, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    UNIT_REQUIRE(dprintf(fd, "%s", text) >= 0);
    UNIT_REQUIRE(futimens(fd, (struct timespec[]){ { modified, 0 }, { modified, 0 } }) == 0);
}

static void delete_file(const char *file)
{
    ck_assert_int_eq(unlinkat(folder_fd, file, 0), 0);
}

/* Passes the list on to the table only if the roster says that it has changed. */
static bool scan(uint64_t now_ms)
{
    if (!nd_roster_scan(&roster, folder, now_ms))
        return false;

    ND_AUTO(nd_freep) char *text = NULL;
    size_t len;
    FILE *stream = open_memstream(&text, &len);
    nd_roster_print(&roster, stream);
    fclose(stream);
    load(text);
    return true;
}

START_TEST(a_deleted_pod_lingers_and_then_goes)
{
    put("a", 1, RESULT("web", IP("10.0.0.5/24")));
    ck_assert(scan(0));
    ck_assert(!scan(1));
    ck_assert_uint_eq(nd_roster_next_ms(&roster), ND_NEVER);

    delete_file("a");
    scan(100);
    ck_assert_uint_eq(nd_roster_next_ms(&roster), 100 + ND_ROSTER_LINGER_MS);
    scan(99 + ND_ROSTER_LINGER_MS);
    ck_assert_str_eq(find("10.0.0.5"), "shop/web");
    scan(100 + ND_ROSTER_LINGER_MS);
    ck_assert_str_eq(find("10.0.0.5"), "none");
}
END_TEST

START_TEST(a_reused_address_changes_its_name_at_once_even_if_the_clock_went_back)
{
    put("a", 9, RESULT("old", IP("10.0.0.5/24") "," IP("fd00::5/64")));
    scan(0);
    delete_file("a");
    put("b", 1, RESULT("new", IP("10.0.0.5/24") "," IP("fd00::6/64")));
    scan(1);
    ck_assert_str_eq(find("10.0.0.5"), "shop/new");
    ck_assert_str_eq(find("fd00::5"), "shop/old");
    scan(1 + ND_ROSTER_LINGER_MS);
    ck_assert_str_eq(find("10.0.0.5"), "shop/new");
    ck_assert_str_eq(find("fd00::5"), "none");
}
END_TEST

START_TEST(a_file_that_was_left_behind_loses_its_address_for_good)
{
    put("a", 1, RESULT("dead", IP("10.0.0.5/24")));
    put("b", 3, RESULT("web", IP("10.0.0.5/24")));
    scan(0);
    put("c", 2, RESULT("dead", IP("10.0.0.5/24")));
    scan(0);
    ck_assert_str_eq(find("10.0.0.5"), "shop/web");

    delete_file("b");
    scan(0);
    ck_assert_str_eq(find("10.0.0.5"), "shop/web");
    scan(ND_ROSTER_LINGER_MS);
    ck_assert_str_eq(find("10.0.0.5"), "none");
}
END_TEST

START_TEST(a_half_written_file_is_read_again_within_the_same_tick_of_the_clock)
{
    put("a", 1, "{" ARGS("shop", "web") ",");
    ck_assert(!scan(0));
    put("a", 1, RESULT("web", IP("10.0.0.5/24")));
    scan(0);
    ck_assert_str_eq(find("10.0.0.5"), "shop/web");
}
END_TEST

START_TEST(a_file_that_could_not_be_read_is_read_by_the_next_scan)
{
    put("a", 1, RESULT("web", IP("10.0.0.5/24")));

    /* Leave one descriptor, which the directory takes. */
    struct rlimit usual;
    ck_assert_int_eq(getrlimit(RLIMIT_NOFILE, &usual), 0);
    int next_fd = dup(folder_fd);
    close(next_fd);
    ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ next_fd + 1, usual.rlim_max }), 0);
    bool changed = scan(0);
    ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, &usual), 0);
    ck_assert(!changed);
    ck_assert_int_eq(roster.error, 0);

    ck_assert(scan(1));
    ck_assert_str_eq(find("10.0.0.5"), "shop/web");
    ck_assert(!scan(2));
}
END_TEST

START_TEST(links_pipes_and_huge_files_are_passed_over)
{
    put("net-1-lo", 1, RESULT("linked", IP("10.0.0.6/24")));
    ck_assert_int_eq(symlinkat("net-1-lo", folder_fd, "link"), 0);
    ck_assert_int_eq(mkfifoat(folder_fd, "pipe", 0600), 0);

    ND_AUTO(nd_freep) char *huge = NULL;
    ck_assert(
        asprintf(&huge, RESULT("huge", IP("10.0.0.7/24")) "%*s", ND_CNI_RESULT_MAX_BYTES, "") > 0);
    put("huge", 1, huge);
    put("a", 1, RESULT("web", IP("10.0.0.5/24")));
    scan(0);
    ck_assert_uint_eq(names.count, 1);
    ck_assert_str_eq(find("10.0.0.5"), "shop/web");
}
END_TEST

START_TEST(of_too_many_files_the_newest_count)
{
    const int count = 2 * ND_ROSTER_FILES_MAX + 10;
    for (int i = 0; i < count; i++) {
        char file[16], text[200];
        snprintf(file, sizeof(file), "%d", i);
        snprintf(text, sizeof(text), RESULT("%d", IP("10.0.%d.%d/8")), i, i / 256, i % 256);
        put(file, 1 + i, text);
    }
    scan(0);
    ck_assert_uint_eq(roster.file_count, ND_ROSTER_FILES_MAX);
    ck_assert_uint_eq(names.count, ND_POD_ADDRESSES_MAX);

    for (int i = count - ND_POD_ADDRESSES_MAX; i < count; i++) {
        char address[32], name[32];
        snprintf(address, sizeof(address), "10.0.%d.%d", i / 256, i % 256);
        snprintf(name, sizeof(name), "shop/%d", i);
        ck_assert_str_eq(find(address), name);
    }
}
END_TEST

Suite *unit_suite(void)
{
    Suite *suite = suite_create("pods");
    TCase *tcase = unit_case(suite, "pods");
    tcase_add_checked_fixture(tcase, make_folder, remove_folder);
    UNIT_ADD_ROWS(tcase, a_result_gives_the_pod_and_its_addresses, results);
    tcase_add_test(tcase, the_longest_name_is_taken_and_a_longer_one_is_not_cut);
    tcase_add_test(tcase, the_table_finds_either_family_and_skips_odd_lines);
    tcase_add_test(tcase, a_deleted_pod_lingers_and_then_goes);
    tcase_add_test(tcase, a_reused_address_changes_its_name_at_once_even_if_the_clock_went_back);
    tcase_add_test(tcase, a_file_that_was_left_behind_loses_its_address_for_good);
    tcase_add_test(tcase, a_half_written_file_is_read_again_within_the_same_tick_of_the_clock);
    tcase_add_test(tcase, a_file_that_could_not_be_read_is_read_by_the_next_scan);
    tcase_add_test(tcase, links_pipes_and_huge_files_are_passed_over);
    tcase_add_test(tcase, of_too_many_files_the_newest_count);
    return suite;
}
