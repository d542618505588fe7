#include "node/instance.h"

#include "node/bounce.h"
#include "node/firewall.h"
#include "node/ipvs.h"
#include "node/lease.h"
#include "node/leave.h"
#include "node/naming/namer.h"
#include "node/nodelocal.h"
#include "node/ready.h"
#include "node/routes.h"
#include "node/shared.h"
#include "node/signals.h"
#include "node/web.h"
#include "util/clock.h"
#include "util/log.h"
#include "wire/tags.h"

#define TICK_MS 250
#define CHECK_EVERY_MS 5000

/* When the cluster's DNS comes back from an outage, the daemon needs this long to notice. So the
 * node fails open only if the Service has been answering for longer while the daemon's upstream has
 * not. */
#define SERVICE_LEAD_MS 600

/* A node that has just begun to intercept cannot have seen a pod's query yet, so for this long it
 * does not report that it sees no pods. */
#define FIRST_QUERY_MS 10000

struct instance {
    const struct nd_instance_options *options;
    const struct nd_addresses *addresses;
    struct nd_lease lease;
    struct nd_bounce bounce;
    struct nd_status status;
    int ready_fd;

    enum nd_state setup; /* ND_INTERCEPTING if the routes and rules are in place, or the fault */
    bool skips_policy;
    uint64_t check_at_ms;

    struct nd_probe probe;
    enum nd_state health; /* ND_INTERCEPTING if the daemon answers the probe, or the fault */
    uint64_t probed_ms;

    /* While the daemon hears nothing from its upstream, this probe asks the Service directly. */
    struct nd_probe service_probe;
    uint64_t service_first_ms, service_last_ms; /* the current run of its answers, or 0 */

    uint64_t intercepting_since_ms;
    const char *logged; /* the reason that was logged last, so that it is not repeated */
};

static void check_setup(struct instance *self)
{
    bool removes_nodelocal = !nd_nodelocal_is_elsewhere(self->addresses);
    int routes = nd_routes_add(self->addresses)
                     ?: removes_nodelocal ? nd_nodelocal_remove_link()
                                          : 0;
    int nft = nd_firewall_sync_nft(self->lease.nft, self->addresses, removes_nodelocal);
    int legacy = nd_firewall_sync_legacy(self->addresses, removes_nodelocal);
    self->skips_policy = false;
    self->check_at_ms = nd_now_ms() + CHECK_EVERY_MS;

    if (nft > 0 || legacy > 0)
        nd_sources_retry_all(self->lease.nft);

    /* A failure stops interception only until the setup has succeeded once. A later failure is most
     * likely a race with another program that writes rules. If packets really are dropped, the
     * probe or the trials in sources.h will show it. */
    enum nd_state setup = routes < 0 || legacy < 0 ? ND_SETUP
                          : nft < 0                ? ND_FIREWALL
                                                   : ND_INTERCEPTING;
    self->status.setup_errors += setup != ND_INTERCEPTING;
    if (self->setup != ND_INTERCEPTING)
        self->setup = setup;
}

/* Reads which pods are left to the Service. If there is a new one, the firewall may have lost the
 * accept rules, so the setup is checked at once. */
static void check_sources(struct instance *self)
{
    struct nd_sources sources;
    if (nd_sources_read(&sources) < 0)
        return;

    if (sources.left_count > self->status.sources.left_count) {
        ND_LOG_LIMITED(
            "packets between neardnsd and %s%s are dropped, so the DNS Service answers them; check "
            "the NetworkPolicy and the firewall, and then run `neardns-node resume`",
            nd_addr_host_text(sources.left).s, sources.left_count > 1 ? " and others" : "");
        self->check_at_ms = 0;
    }
    pthread_mutex_lock(&self->status.lock);
    self->status.sources = sources;
    pthread_mutex_unlock(&self->status.lock);
}

static struct nd_node_report describe(const struct instance *self)
{
    const struct nd_sources *sources = &self->status.sources;
    struct nd_node_report report = { .left_count = sources->left_count };
    for (size_t i = 0; i < ND_MIN(sources->left_count, ND_LEN(report.left)); i++)
        report.left[i] = sources->left[i];

    if (self->status.state == ND_PAUSED)
        report.service = ND_NODE_PAUSED;
    else if (self->status.state != ND_INTERCEPTING)
        report.service = ND_NODE_NOT_INTERCEPTING;
    else if (!sources->pods_ask && nd_now_ms() >= self->intercepting_since_ms + FIRST_QUERY_MS)
        report.service = ND_NODE_SEES_NO_PODS;
    return report;
}

static void check_service(struct instance *self, const struct nd_node_report *report)
{
    uint64_t now_ms = nd_now_ms();
    if (!nd_probe_has_flag(&self->probe, ND_DAEMON_HEARS_NO_UPSTREAM)) {
        nd_probe_reset(&self->service_probe);
        self->service_last_ms = 0;
    } else if (nd_probe_others_answer(&self->service_probe, report)) {
        self->service_first_ms = self->service_first_ms ?: now_ms;
        self->service_last_ms = now_ms;
    }
    if (now_ms >= self->service_last_ms + ND_LEASE_MS)
        self->service_first_ms = self->service_last_ms = 0;
}

/* Returns whether the daemon has just answered the probe on every address. A missing reply counts
 * as a failure only after the length of a lease. */
static bool check_daemon(struct instance *self)
{
    struct nd_node_report report = describe(self);
    enum nd_state health = nd_probe_step(&self->probe, &report);
    check_service(self, &report);
    if (health != ND_NO_REPLY)
        self->probed_ms = nd_now_ms();
    else if (nd_now_ms() - self->probed_ms < ND_LEASE_MS)
        return false;

    self->health = health;
    return health == ND_INTERCEPTING;
}

static void report(struct instance *self, enum nd_state state, const char *why)
{
    self->status.fail_opens += self->status.state == ND_INTERCEPTING && state != ND_INTERCEPTING;
    if (self->status.state != ND_INTERCEPTING)
        self->intercepting_since_ms = nd_now_ms();
    self->status.state = state;
    if (why == self->logged)
        return;

    self->logged = why;
    if (state == ND_INTERCEPTING)
        nd_log("intercepting");
    else if (state == self->health)
        nd_log("not intercepting: %s: %s", nd_addr_text(self->probe.failed_address).s, why);
    else
        nd_log("not intercepting: %s", why);
}

static enum nd_state judge(const struct instance *self, const char **why)
{
    static const char *const findings[ND_STATE_COUNT] = {
        [ND_SETUP] = "the probe cannot be sent",
        [ND_FIREWALL] = "the firewall drops the probe",
        [ND_NO_DAEMON] = "nothing listens there; check that neardnsd is running",
        [ND_NO_REPLY] = "the probe has no reply from neardnsd",
        [ND_BAD_REPLY] = "neardnsd does not resolve the probe's name; check --probe",
    };
    if (self->setup != ND_INTERCEPTING) {
        *why = "the routes and rules are not all in place";
        return self->setup;
    }
    if (self->skips_policy) {
        *why = "under IPVS, Calico would let pods that are denied DNS ask neardnsd; "
               "to accept that, use --ignore-egress-policy";
        return ND_POLICY;
    }
    *why = findings[self->health];
    if (self->health != ND_INTERCEPTING)
        return self->health;

    if (nd_probe_has_flag(&self->probe, ND_DAEMON_HAS_NO_UPSTREAM))
        *why = "neardnsd has no upstream for outside names; its log says why";
    else if (self->service_last_ms >= self->service_first_ms + SERVICE_LEAD_MS)
        *why = "the DNS Service answers, but the upstream of neardnsd does not";
    return *why ? ND_UPSTREAM : ND_INTERCEPTING;
}

static void tick(struct instance *self)
{
    struct nd_shared_state shared;
    if (nd_shared_read_state(&shared) < 0)
        return;

    /* Reloading a firewall may flush the whole rule set, including the shared table and the table
     * that records a pause. */
    if (!shared.has_rules || (!shared.hides_from_ipvs && nd_ipvs_is_in_use())) {
        self->check_at_ms = 0;
        if (self->status.state == ND_PAUSED)
            shared.paused = nd_shared_pause(self->lease.nft, true) == 0;
        shared.has_rules = nd_shared_add(self->lease.nft, self->addresses) == 0;
    }
    check_sources(self);
    if (!shared.has_rules)
        self->setup = ND_SETUP;
    else if (nd_now_ms() >= self->check_at_ms)
        check_setup(self);

    /* Calico may be installed at any moment, so look for it at every tick. Its removal is less
     * urgent, and is noticed after check_setup has cleared the flag. */
    if (!self->skips_policy && !self->options->ignores_egress_policy)
        self->skips_policy = nd_ipvs_skips_policy(self->addresses);

    /* Until the routes are in place, a probe would leave the node instead of reaching the
     * daemon. */
    bool answered = self->setup == ND_INTERCEPTING && check_daemon(self);
    nd_bounce_review(&self->bounce, nd_probe_has_flag(&self->probe, ND_DAEMON_HAS_KERNEL_CACHE));
    self->status.bounces = self->bounce.state == ND_BOUNCE_ON;

    const char *why;
    enum nd_state state = judge(self, &why);
    if (state == ND_INTERCEPTING && !shared.paused && answered &&
        nd_lease_renew(&self->lease) < 0) {
        state = ND_SETUP;
        why = "the lease cannot be renewed";
    }
    nd_ready_set(&self->ready_fd, state == ND_INTERCEPTING);

    if (shared.paused) {
        state = ND_PAUSED;
        why = "the node is paused; run `neardns-node resume` to intercept again";
    }
    if (state != ND_INTERCEPTING)
        nd_lease_revoke(&self->lease);
    if (state != ND_INTERCEPTING || nd_lease_is_held(&self->lease))
        report(self, state, why);
}

static int join(struct instance *self)
{
    ND_AUTO(nd_nft_freep) struct nft_ctx *lock = NULL;
    return nd_shared_lock(&lock)
               ?: nd_lease_init(&self->lease, self->addresses)
               ?: nd_shared_add(lock, self->addresses);
}

int nd_instance_run(const struct nd_instance_options *options)
{
    sigset_t stop = nd_block_stop_signals();
    signal(SIGPIPE, SIG_IGN);

    struct instance self = {
        .options = options,
        .addresses = &options->addresses,
        .bounce = { .addresses = &options->addresses, .table = self.lease.table },
        .status = { .state = ND_SETUP, .lock = PTHREAD_MUTEX_INITIALIZER },
        .ready_fd = -1,
        .setup = ND_SETUP,
        .health = ND_NO_REPLY,
        .logged = "",
    };
    int ret = join(&self);
    if (ret < 0) {
        nd_lease_deinit(&self.lease);
        return ret;
    }

    if (nd_log_start() == 0) /* if this fails, log lines are written directly */
        nd_log_start_thread();
    struct nd_namer *namer = nd_namer_start(options->cni_results);
    nd_probe_init(&self.probe, self.addresses, &options->probe_name, self.lease.id);
    nd_probe_init(&self.service_probe, self.addresses, &options->probe_name, ND_TAG_FOR_SERVICE);
    struct nd_http_server *web =
        options->http.sa.sa_family ? nd_web_start(&options->http, &self.status) : NULL;

    do
        tick(&self);
    while (sigtimedwait(&stop, NULL, &(struct timespec){ .tv_nsec = TICK_MS * 1000000 }) < 0);

    nd_lease_deinit(&self.lease);
    nd_bounce_deinit(&self.bounce);
    nd_ready_set(&self.ready_fd, false);
    nd_http_server_free(web);
    nd_probe_reset(&self.probe);
    nd_probe_reset(&self.service_probe);
    ret = nd_leave(self.addresses);
    nd_namer_stop(namer);
    nd_log_stop();
    return ret;
}
