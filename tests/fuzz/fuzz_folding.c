/* Fuzzes how `top` and `trace` group replies into search walks. Each line of the input is one
 * reply: a letter that picks the client and the rcode, and then a name. */
#include <string.h>

#include "daemon/commands/filter.h"
#include "daemon/commands/tally.h"
#include "daemon/commands/walks.h"
#include "fuzz.h"

#define DOMAIN ((const uint8_t *)"\7cluster\5local")
#define MAX_REPLIES 500 /* too few to push a row out of a tally */

static struct nd_tally tally = { .secret = { 1, 2 } };

static void count_line(void *replies, json_t *line)
{
    *(json_int_t *)replies += 1 + json_integer_value(json_object_get(line, "steps"));
    json_decref(line);
}

static json_int_t replies_in(const struct nd_busiest *table)
{
    json_int_t sum = 0;
    for (size_t i = 0; i < ND_BUSIEST_ROWS; i++)
        sum += table->rows[i].queries + table->rows[i].steps;
    return sum;
}

static void observe(struct nd_walks *walks, uint8_t letter, const struct nd_name *name)
{
    struct nd_key key;
    nd_key_init(&key, name->wire, ND_TYPE_A, ND_CLASS_IN);
    union nd_addr client = nd_addr_from_bytes(AF_INET, (uint8_t[]){ 10, 0, 0, letter >> 2 & 3 });
    struct nd_event event = { &client, "shop/web", key.question, .rcode = letter & 3, .count = 1 };

    nd_tally_count(&tally, &event);
    nd_walks_note(walks, &event, json_object());

    /* A filter for x.NAME must not match NAME, whichever search suffix the filter strips. */
    struct nd_filter filter = { 0 };
    nd_name_set(&filter.cluster_domain, DOMAIN);
    if (nd_name_join((const uint8_t *)"\1x", 2, name->wire, &filter.name))
        REQUIRE(!nd_filter_matches(&filter, &event));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    json_int_t replies = 0, traced = 0;
    struct nd_walks walks;
    nd_walks_init(&walks, DOMAIN, count_line, &traced);
    nd_tally_clear(&tally);

    ND_AUTO(nd_freep) char *text = input_text((struct input){ data, size });
    for (char *rest = text, *line; replies < MAX_REPLIES && (line = strsep(&rest, "\n"));) {
        struct nd_name name;
        if (*line && nd_name_parse(line + 1, &name) == 0) {
            observe(&walks, *line, &name);
            replies++;
        }
    }

    nd_walks_expire(&walks, ND_WALK_PAUSE_MS);
    nd_tally_fold(&tally, DOMAIN);
    REQUIRE(traced == replies);
    REQUIRE(replies_in(&tally.names) == replies && replies_in(&tally.clients) == replies);
    return 0;
}
