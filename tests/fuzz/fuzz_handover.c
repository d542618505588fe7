/* Fuzzes the packets of a hand-over, which go to an old daemon and then to a new daemon. Each part
 * of the input is one packet. Its first byte says whether a descriptor goes with the packet, and
 * whether the payload gets valid checksums. */
#include <errno.h>
#include <string.h>

#include "fixture.h"
#include "fuzz.h"
#include "life/life.h"
#include "seal.h"

#define MAX_PACKETS 80
#define LINK 3

enum {
    WITH_FD = 1 | 4,
    SEALED = 2,
};

struct daemon {
    struct fixture fixture;
    struct nd_life life;
    struct seal seal;
    int last_fd, open_fds;
    bool has_asked;
};

static void ignore_log(ND_UNUSED const char *format, ...)
{
}

static struct nd_moment moment(void *ctx)
{
    const struct daemon *daemon = ctx;
    return (struct nd_moment){ .now_ms = daemon->fixture.now_ms,
                               .boot_ms = daemon->fixture.now_ms };
}

static void enter(ND_UNUSED void *ctx, ND_UNUSED enum nd_phase from, ND_UNUSED enum nd_phase to)
{
}

static int ask(void *ctx)
{
    struct daemon *daemon = ctx;
    if (daemon->has_asked)
        return -ENOENT;
    daemon->has_asked = true;
    daemon->open_fds++;
    return LINK;
}

static int prepare(ND_UNUSED void *ctx, ND_UNUSED bool taking_over)
{
    return ND_SHARES_SOCKETS;
}

static int confine(ND_UNUSED void *ctx)
{
    return 0;
}

/* No socket may be adopted once the offer is complete. A link counts as open until it is closed. */
static void adopt(void *ctx, enum nd_packet_kind kind, ND_UNUSED int fd)
{
    struct daemon *daemon = ctx;
    if (kind == ND_PACKET_SOCKET || kind == ND_PACKET_CONTROL)
        REQUIRE(daemon->life.takeover.state == ND_TAKEOVER_RECEIVING);
    daemon->open_fds -= kind != ND_PACKET_STANDBY;
}

static void close_fd(void *ctx, ND_UNUSED int fd)
{
    ((struct daemon *)ctx)->open_fds--;
}

static void send_packet(ND_UNUSED void *ctx, ND_UNUSED int link, struct nd_packet packet)
{
    REQUIRE(packet.len <= ND_PACKET_PAYLOAD_MAX);
}

static size_t backlog(ND_UNUSED void *ctx, ND_UNUSED int link)
{
    return 0;
}

static void step(struct daemon *daemon)
{
    uint64_t now_ms = daemon->fixture.now_ms += 20;
    do
        nd_resolver_tick(daemon->fixture.core.resolver, now_ms);
    while (nd_life_step(&daemon->life, now_ms) ||
           nd_resolver_is_purging(daemon->fixture.core.resolver));
}

static struct daemon *start(bool is_first)
{
    struct daemon *daemon = allocate(sizeof(*daemon));
    *daemon = (struct daemon){ .last_fd = LINK, .has_asked = is_first };
    fixture_init(&daemon->fixture, CORE_START_MS);

    struct core *core = &daemon->fixture.core;
    struct nd_life_io io = { daemon, ignore_log, moment,      enter,   ask,  prepare, confine,
                             adopt,  close_fd,   send_packet, backlog, NULL, NULL,    NULL };
    nd_life_init(&daemon->life, (struct nd_life_context){ core->resolver, core->cache, &core->stats,
                                                          io, CORE_START_MS });
    step(daemon);
    return daemon;
}

/* Returns the packet, without its payload. */
static struct nd_packet receive(struct daemon *daemon, struct input part)
{
    uint8_t how = input_byte(&part);
    struct nd_packet packet = { .kind = input_byte(&part),
                                .has_fd = how & WITH_FD,
                                .fd = ++daemon->last_fd };
    ND_AUTO(nd_freep)
    uint8_t *payload = allocate(part.len + (how & SEALED ? SEAL_OVERHEAD : !part.len));
    memcpy(payload, part.bytes, part.len);
    packet.payload = payload;
    packet.len = how & SEALED ? seal_block(&daemon->seal, part, payload) : part.len;

    daemon->open_fds += packet.has_fd;
    nd_life_received(&daemon->life, LINK, &packet, daemon->fixture.now_ms);
    step(daemon);
    REQUIRE(daemon->life.standby_count <= ND_STANDBYS_MAX);
    packet.payload = NULL;
    return packet;
}

/* Whatever the daemon was sent, it must serve once its peer has gone, and must leak no
 * descriptor. */
static void hang_up(struct daemon *daemon)
{
    nd_life_closed(&daemon->life, LINK, daemon->fixture.now_ms);
    step(daemon);
    step(daemon);
    REQUIRE(daemon->life.phase == ND_SERVING);

    nd_life_deinit(&daemon->life);
    REQUIRE(daemon->open_fds == 0);
    fixture_deinit(&daemon->fixture);
    free(daemon);
}

/* The old daemon must yield only once, when told to, and must serve again when its successor
 * leaves. */
static void talk_to_old_daemon(struct input input)
{
    struct daemon *daemon = start(true);
    fixture_fill(&daemon->fixture);
    daemon->open_fds++;
    nd_life_offer(&daemon->life, LINK, daemon->fixture.now_ms);
    step(daemon);

    enum nd_phase expected = ND_OFFERING;
    for (int n = 0; n < MAX_PACKETS && input.len; n++) {
        struct nd_packet packet = receive(daemon, input_part(&input));
        if (!packet.has_fd && packet.kind == ND_PACKET_SERVING && expected == ND_OFFERING)
            expected = packet.len ? ND_SERVING_IN_PARALLEL : ND_STANDING_BY;
        else if (!packet.has_fd && packet.kind == ND_PACKET_LEAVING && expected != ND_OFFERING)
            expected = ND_SERVING;
        REQUIRE(daemon->life.phase == expected);
    }
    hang_up(daemon);
}

/* The new daemon must not serve before the offer is complete. */
static void talk_to_new_daemon(struct input input)
{
    struct daemon *daemon = start(false);
    bool offered = false;
    for (int n = 0; n < MAX_PACKETS && input.len; n++) {
        offered |= receive(daemon, input_part(&input)).kind == ND_PACKET_OFFERED;
        REQUIRE(offered || daemon->life.phase == ND_TAKING_OVER);
    }
    hang_up(daemon);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct input input = { data, ND_MIN(size, ND_PACKET_PAYLOAD_MAX / 2) };
    talk_to_old_daemon(input);
    talk_to_new_daemon(input);
    return 0;
}
