/* neardns-node: reads its arguments, and runs one command. */
#include <errno.h>
#include <getopt.h>
#include <string.h>

#include "node/doctor/doctor.h"
#include "node/instance.h"
#include "node/leave.h"
#include "node/naming/namer.h"
#include "node/nodelocal.h"
#include "node/ready.h"
#include "node/shared.h"
#include "node/signals.h"
#include "util/log.h"

#define DEFAULT_PROBE "kubernetes.default.svc.cluster.local"
#define EXIT_USAGE 2

static const char usage[] =
    "usage: neardns-node run --address ADDR... [--probe NAME] [--http ADDR:PORT]\n"
    "                        [--ignore-egress-policy] [--cni-results DIR]\n"
    "       neardns-node names [--cni-results DIR]\n"
    "       neardns-node doctor [--address ADDR]... [--probe NAME] [--installed]\n"
    "       neardns-node ready|pause|resume|cleanup\n"
    "\n"
    "  run       send the node's DNS traffic to neardnsd, for as long as neardnsd answers\n"
    "  names     only give neardnsd the names of the node's pods; run does this too\n"
    "  doctor    check whether neardns can serve this node's pods, before or after the install\n"
    "  ready     succeed if the instance in this container intercepts, or is only paused\n"
    "  pause     stop intercepting on this node, so that queries go to the DNS Service\n"
    "  resume    undo pause, and try again to intercept pods whose packets were dropped\n"
    "  cleanup   remove what a killed instance or NodeLocal DNSCache left behind\n"
    "\n"
    "  --address ADDR     an address on whose port 53 neardnsd listens; repeatable\n"
    "  --probe NAME       the name that neardnsd must resolve (" DEFAULT_PROBE ")\n"
    "  --http ADDR:PORT   serve /metrics and /livez on this address\n"
    "  --cni-results DIR  where the runtime records the pods' names (" ND_CNI_RESULTS_DIR ")\n"
    "  --installed        make doctor report a problem if neardns does not run on this node\n"
    "  --ignore-egress-policy\n"
    "                     intercept under IPVS with Calico, although pods that are denied DNS\n"
    "                     can then resolve names\n";

static struct nd_instance_options options = { .cni_results = ND_CNI_RESULTS_DIR };

static int run(void)
{
    return nd_instance_run(&options);
}

static int names(void)
{
    sigset_t stop = nd_block_stop_signals();
    struct nd_namer *namer = nd_namer_start(options.cni_results);
    if (!namer)
        return -ENOMEM;

    sigwait(&stop, &(int){ 0 });
    nd_namer_stop(namer);
    return 0;
}

static int doctor(void)
{
    return nd_doctor_run(&options);
}

static int ready(void)
{
    if (nd_ready_test())
        return 0;
    nd_log("not ready; the instance's log says why");
    return -EAGAIN;
}

static int set_paused(bool paused)
{
    ND_AUTO(nd_nft_freep) struct nft_ctx *nft = nd_nft_new();
    if (!nft)
        return -ENOMEM;
    if (!paused)
        nd_sources_retry_all(nft);
    return nd_shared_pause(nft, paused);
}

static int pause_all(void)
{
    return set_paused(true);
}

static int resume_all(void)
{
    return set_paused(false);
}

static int cleanup(void)
{
    struct nd_addresses *addresses = &options.addresses;
    if (addresses->count == 0)
        nd_nodelocal_add_address(addresses);
    return nd_cleanup(addresses);
}

static const struct command {
    const char *name;
    int (*act)(void);
} commands[] = {
    { "run", run },         { "names", names },       { "doctor", doctor },   { "ready", ready },
    { "pause", pause_all }, { "resume", resume_all }, { "cleanup", cleanup },
};

static _Noreturn void refuse(const char *problem, const char *word)
{
    if (problem)
        nd_log("%s \"%s\"", problem, word);
    nd_log("try neardns-node --help");
    exit(EXIT_USAGE);
}

static void add_address(struct nd_addresses *addresses, const char *text)
{
    union nd_addr addr;
    if (nd_addr_parse(text, 53, &addr) < 0 || nd_addr_port(&addr) != 53 ||
        nd_addr_is_wildcard(&addr) || strchr(text, '%'))
        refuse("--address: expected one IP address, not", text);

    if (!nd_addresses_add(addresses, &addr))
        refuse("--address: too many addresses; there is no room for", text);
}

/* The kubelet leaves $(NAME) unexpanded if the variable is not set. Skipping such a value lets a
 * manifest list the DNS Service under each name that it may have. */
static bool is_unset_variable(const char *text)
{
    return !*text || (strncmp(text, "$(", 2) == 0 && text[strlen(text) - 1] == ')');
}

static void read_flags(int argc, char **argv)
{
    static const struct option flags[] = {
        { "address", required_argument, NULL, 'a' },
        { "probe", required_argument, NULL, 'p' },
        { "http", required_argument, NULL, 'w' },
        { "cni-results", required_argument, NULL, 'c' },
        { "help", no_argument, NULL, 'h' },
        { "version", no_argument, NULL, 'V' },
        { "ignore-egress-policy", no_argument, NULL, 'e' },
        { "installed", no_argument, NULL, 'i' },
        { 0 },
    };
    const char *probe = DEFAULT_PROBE, *unset = NULL;

    for (int flag; (flag = getopt_long(argc, argv, "hV", flags, NULL)) != -1;) {
        switch (flag) {
        case 'a':
            if (!is_unset_variable(optarg))
                add_address(&options.addresses, optarg);
            else if (!unset && *optarg)
                unset = optarg;
            break;
        case 'c':
            options.cni_results = optarg;
            break;
        case 'i':
            options.expects_install = true;
            break;
        case 'e':
            options.ignores_egress_policy = true;
            break;
        case 'p':
            probe = optarg;
            break;
        case 'w':
            if (nd_addr_parse(optarg, 0, &options.http) < 0 || !nd_addr_port(&options.http))
                refuse("--http: expected ADDR:PORT, not", optarg);
            break;
        case 'h':
        case 'V':
            fputs(flag == 'h' ? usage : "neardns-node " ND_VERSION "\n", stdout);
            exit(EXIT_SUCCESS);
        default:
            refuse(NULL, NULL);
        }
    }
    if (unset && !nd_addresses_have_cluster_ip(&options.addresses))
        nd_log("%s is not set, and no other --address is a ClusterIP, so none is intercepted; if "
               "the DNS Service has another name, give its ClusterIP with --address",
               unset);
    if (nd_name_parse(probe, &options.probe_name) < 0 || !options.probe_name.wire[0])
        refuse("--probe: expected a domain name, not", probe);
}

static const struct command *find_command(const char *name)
{
    for (size_t i = 0; i < ND_LEN(commands); i++)
        if (strcmp(commands[i].name, name) == 0)
            return &commands[i];
    refuse("unknown command", name);
}

int main(int argc, char **argv)
{
    read_flags(argc, argv);
    if (optind == argc)
        refuse("expected a command, such as", "run");
    if (optind + 1 < argc)
        refuse("unexpected argument", argv[optind + 1]);

    const struct command *command = find_command(argv[optind]);
    if (command->act == run && options.addresses.count == 0)
        refuse("--address is required by", "run");

    /* Read the tables first, to report a lack of privilege more clearly than libnftables would. */
    struct nd_shared_state shared;
    if (command->act != ready && command->act != names && nd_shared_read_state(&shared) < 0)
        return EXIT_FAILURE;
    return command->act() < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
