/* The half of firewall.h for iptables-legacy. */
#include "node/firewall.h"

#include <errno.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "node/nodelocal.h"
#include "util/log.h"

static const struct family {
    int id;
    const char *tables;
    char *save, *restore;
} families[] = {
    { AF_INET, "/proc/net/ip_tables_names", "iptables-legacy-save", "iptables-legacy-restore" },
    { AF_INET6, "/proc/net/ip6_tables_names", "ip6tables-legacy-save", "ip6tables-legacy-restore" },
};

static FILE *open_scratch(void)
{
    int fd = memfd_create("iptables", MFD_CLOEXEC);
    return fd < 0 ? NULL : fdopen(fd, "w+");
}

/* Runs a program with `file` as its descriptor `fd`. The file is rewound first. */
static int run(char *const argv[], int fd, FILE *file)
{
    if (fseek(file, 0, SEEK_SET) < 0)
        return -errno;

    pid_t pid;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    int error = posix_spawn_file_actions_adddup2(&actions, fileno(file), fd)
                    ?: posix_spawnp(&pid, argv[0], &actions, NULL, argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (error) {
        nd_log("cannot run %s, which this node's tables need: %s", argv[0], strerror(error));
        return -error;
    }

    int status;
    if (waitpid(pid, &status, 0) < 0 || status != 0) {
        nd_log("%s failed; it needs NET_RAW and /run/xtables.lock", argv[0]);
        return -EIO;
    }
    return 0;
}

static void write_deletions(FILE *out, FILE *saved, const char *comment)
{
    ND_AUTO(nd_freep) char *line = NULL;
    size_t size;
    for (fseek(saved, 0, SEEK_SET); getline(&line, &size, saved) > 0;)
        if (line[0] == '-' && strstr(line, comment))
            fprintf(out, "-D%s", line + strlen("-A"));
}

/* Whether the chain ends in a drop, and has no rule with this comment. */
static bool is_closed(FILE *saved, const char *chain, const char *comment)
{
    char policy[32], rule[32];
    snprintf(policy, sizeof(policy), ":%s DROP ", chain);
    snprintf(rule, sizeof(rule), "-A %s ", chain);

    bool policy_drops = false, last_rule_drops = false;
    ND_AUTO(nd_freep) char *line = NULL;
    size_t size;
    for (fseek(saved, 0, SEEK_SET); getline(&line, &size, saved) > 0;) {
        policy_drops |= strstr(line, policy) == line;
        if (strstr(line, rule) != line)
            continue;
        if (strstr(line, comment))
            return false;
        last_rule_drops = strstr(line, " -j DROP") || strstr(line, " -j REJECT");
    }
    return policy_drops || last_rule_drops;
}

/* Writes the accept rules for one address if the chain needs them, and returns whether it did. */
static bool write_accepts(FILE *out, FILE *saved, const char *chain, const union nd_addr *addr)
{
    struct nd_addr_text host = nd_addr_host_text(addr);
    char comment[sizeof(ND_OUR_COMMENT) + sizeof(host) + 2];
    snprintf(comment, sizeof(comment), "\"" ND_OUR_COMMENT "%s\"", host.s);
    if (!is_closed(saved, chain, comment))
        return false;

    /* A reply passes INPUT only if the host itself asked, and then it comes in on lo. */
    const char *reply_from = strcmp(chain, "INPUT") == 0 ? "-i lo" : "";
    for (int tcp = 0; tcp <= 1; tcp++)
        fprintf(out,
                "-I %1$s -d %2$s -p %3$s --dport 53 -m comment --comment %4$s -j ACCEPT\n"
                "-I %1$s %5$s -s %2$s -p %3$s --sport 53 -m comment --comment %4$s -j ACCEPT\n",
                chain, host.s, tcp ? "tcp" : "udp", comment, reply_from);
    return true;
}

/* Reads the list of tables in /proc, because asking iptables about a table would create it. */
static bool has_table(const struct family *family, const char *table)
{
    ND_AUTO(nd_fclosep) FILE *names = fopen(family->tables, "re");
    char name[32];
    while (names && fscanf(names, "%31s", name) == 1)
        if (strcmp(name, table) == 0)
            return true;
    return false;
}

bool nd_firewall_has_legacy_table(const char *table)
{
    return has_table(&families[0], table) || has_table(&families[1], table);
}

static int sync_table(const struct family *family, char *table,
                      const struct nd_addresses *addresses, bool removes_nodelocal)
{
    if (!has_table(family, table))
        return 0;

    ND_AUTO(nd_fclosep) FILE *saved = open_scratch();
    ND_AUTO(nd_fclosep) FILE *script = open_scratch();
    if (!saved || !script)
        return -ENOMEM;
    int ret = run((char *[]){ family->save, "--table", table, NULL }, STDOUT_FILENO, saved);
    if (ret < 0)
        return ret;

    int admitted = 0, heading_len = fprintf(script, "*%s\n", table);
    if (removes_nodelocal)
        write_deletions(script, saved, ND_NODELOCAL_COMMENT);
    if (!addresses)
        write_deletions(script, saved, ND_OUR_COMMENT);
    else if (strcmp(table, "filter") == 0)
        ND_ADDRESSES_FOR_EACH (addr, addresses)
            if (addr->sa.sa_family == family->id)
                admitted += write_accepts(script, saved, "INPUT", addr) +
                            write_accepts(script, saved, "OUTPUT", addr);
    if (ftell(script) == heading_len)
        return 0;

    fputs("COMMIT\n", script);
    ret = run((char *[]){ family->restore, "--noflush", "--wait=1", NULL }, STDIN_FILENO, script);
    if (ret == 0)
        nd_log("changed the table %s with %s", table, family->restore);
    return ret ?: admitted;
}

int nd_firewall_sync_legacy(const struct nd_addresses *addresses, bool removes_nodelocal)
{
    int error = 0, admitted = 0;
    for (size_t i = 0; i < ND_LEN(families); i++) {
        int raw = sync_table(&families[i], "raw", addresses, removes_nodelocal);
        int filter = sync_table(&families[i], "filter", addresses, removes_nodelocal);
        error = ND_MIN(error, ND_MIN(raw, filter));
        admitted += filter;
    }
    return error ?: admitted;
}
