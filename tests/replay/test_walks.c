/* Measures how many queries a node's search walks cost the cluster's DNS, and how often they wait.
 * Measuring starts once the cache has run for so long that denials are being checked again. */
#include <math.h>

#include "../unit/unit.h"
#include "node.h"
#include "util/macro.h"
#include "world.h"

#define RATE 150
#define NEW_HOST_PERCENT 2
#define WARM_UP_S 300
#define MEASURED_S 300

/* Mixes of traffic. The goals for queries and waits are set for the first mix. */
static const struct mix {
    const char *label;
    struct node_shape shape;
    unsigned hosts;
    unsigned callers; /* how many namespaces look up each name */
} mixes[] = {
    { "ordinary", { .namespaces = 8, .services = 96 }, 300, 2 },
    { "2% loss", { .namespaces = 8, .services = 96, .loss_percent = 2 }, 300, 2 },
    { "every namespace calls every name", { .namespaces = 8, .services = 96 }, 300, 8 },
    { "20,000 names", { .namespaces = 8, .services = 96 }, 20000, 2 },
    { "50 namespaces", { .namespaces = 50, .services = 600 }, 300, 12 },
    { "TTLs count down", { .namespaces = 8, .services = 96, .counts_down = true }, 300, 2 },
};

static uint64_t seed = 1;

static double draw_fraction(void)
{
    return (world_draw_seeded(&seed, 1 << 30) + 0.5) / (1 << 30);
}

/* Rank r comes up in proportion to about 1 / (r + 1). */
static unsigned draw_zipf(unsigned count)
{
    return (unsigned)(0.5 * pow(2 * count + 1, draw_fraction()) - 0.5);
}

/* A quarter of the lookups are for Services. A Service is looked up by its bare name from its own
 * namespace, and by either longer form from any namespace that calls it. */
static void look_up_one(struct node *node, const struct mix *mix)
{
    static const char *const tops[] = { "com", "com", "com", "io", "net", "org" };
    static unsigned new_hosts;
    char name[NODE_TEXT_MAX];
    unsigned namespaces = mix->shape.namespaces, caller = world_draw_seeded(&seed, mix->callers);
    bool is_new = world_draw_seeded(&seed, 100) < NEW_HOST_PERCENT;
    unsigned rank;

    if (is_new || world_draw_seeded(&seed, 4)) {
        rank = is_new ? mix->hosts + new_hosts++ : draw_zipf(mix->hosts);
        snprintf(name, sizeof(name), "h%u.vendor.%s", rank, tops[rank / 7 % ND_LEN(tops)]);
    } else {
        unsigned form = world_draw_seeded(&seed, 3);
        rank = draw_zipf(mix->shape.services);
        caller = form ? caller : 0;
        int len = snprintf(name, sizeof(name), "s%u", rank);
        if (form)
            snprintf(name + len, sizeof(name) - len, ".n%u%s", rank % namespaces,
                     form == 2 ? ".svc.cluster.local" : "");
    }
    node_look_up(node, (rank + caller * (1 + rank / namespaces * 2)) % namespaces, name, is_new);
}

static void run_traffic(struct node *node, const struct mix *mix, unsigned seconds)
{
    node->tally = (struct node_tally){ 0 };
    for (uint64_t end_ms = node->now_ms + seconds * UINT64_C(1000); node->now_ms < end_ms;) {
        look_up_one(node, mix);
        node_run(node, lround(-log(draw_fraction()) * 1000 / RATE));
    }

    const struct node_tally *t = &node->tally;
    printf("%s, %u s: cluster %.1f/s (plain %.1f), outside %.1f/s (plain %.1f), %.2f%% of repeats "
           "waited, a new host took %.1f ms\n",
           mix->label, seconds, (double)t->queries[NODE_CLUSTER] / seconds,
           (double)t->plain_queries[NODE_CLUSTER] / seconds,
           (double)t->queries[NODE_OUTSIDE] / seconds,
           (double)t->plain_queries[NODE_OUTSIDE] / seconds,
           100.0 * (double)t->repeats_waited / (double)t->repeats,
           (double)t->new_hosts_ms / (double)t->new_hosts);
    fflush(stdout);
}

static void check_goals(const struct node_tally *tally)
{
    ck_assert_uint_le(tally->queries[NODE_CLUSTER] * 3, tally->plain_queries[NODE_CLUSTER]);
    ck_assert_uint_lt(tally->repeats_waited * 100, tally->repeats);
    ck_assert_uint_le(tally->new_hosts_ms, tally->new_hosts * 2 * NODE_TRIP_MS);
}

START_TEST(walks_cost_less_than_through_a_plain_cache)
{
    struct node *node = node_new(mixes[_i].shape);
    const struct node_tally *tally = &node->tally;
    run_traffic(node, &mixes[_i], WARM_UP_S);
    run_traffic(node, &mixes[_i], MEASURED_S);

    ck_assert_uint_le(tally->queries[NODE_CLUSTER], tally->plain_queries[NODE_CLUSTER]);
    if (_i == 0) {
        check_goals(tally);
        ck_assert_uint_le(tally->queries[NODE_OUTSIDE] * 10,
                          tally->plain_queries[NODE_OUTSIDE] * 13);
    }
    node_end(node);
}
END_TEST

START_TEST(witnesses_go_on_vouching_after_a_hand_over)
{
    struct node *node = node_new(mixes[0].shape);
    run_traffic(node, &mixes[0], 200);
    node_hand_over(node);
    run_traffic(node, &mixes[0], 20);
    check_goals(&node->tally);
    node_end(node);
}
END_TEST

Suite *unit_suite(void)
{
    Suite *suite = suite_create("walks");
    TCase *tcase = unit_case(suite, "node");
    UNIT_ADD_ROWS(tcase, walks_cost_less_than_through_a_plain_cache, mixes);
    tcase_add_test(tcase, witnesses_go_on_vouching_after_a_hand_over);
    return suite;
}
