/* The packets of a hand-over, sent to an old daemon and then to a new one. Each part is a packet,
 * after a byte that says whether a descriptor goes with it, and whether its payload is sealed. */
#include <string.h>

#include "fuzz.h"
#include "seal.h"
#include "stage.h"

#define MAX_PACKETS 80

enum {
    WITH_FD = 1,
    SEALED = 2,
    WITH_LIVE_FD = 4, /* its other end stays open */
};

struct peer {
    int link, live[2];
    struct seal seal;
};

/* Returns the kind of the packet. */
static uint8_t send_packet(struct stage *stage, struct peer *peer, struct input part)
{
    uint8_t how = input_byte(&part);
    ND_AUTO(nd_freep) uint8_t *packet = allocate(1 + part.len + SEAL_OVERHEAD);
    packet[0] = input_byte(&part);
    memcpy(packet + 1, part.bytes, part.len);
    size_t len = 1 + (how & SEALED ? seal_block(&peer->seal, part, packet + 1) : part.len);

    ND_AUTO(nd_closep) int fd = how & WITH_FD ? socket(AF_UNIX, SOCK_STREAM, 0) : -1;
    REQUIRE(nd_send_with_fd(peer->link, packet, len, how & WITH_LIVE_FD ? peer->live[0] : fd) > 0);
    stage_turn(stage);
    return packet[0];
}

static struct peer peer_on(int link)
{
    struct peer peer = { .link = link };
    REQUIRE(link >= 0 && socketpair(AF_UNIX, SOCK_SEQPACKET, 0, peer.live) == 0);
    return peer;
}

static void hang_up(struct stage *stage, const struct peer *peer)
{
    close(peer->link);
    close(peer->live[0]);
    close(peer->live[1]);

    /* Unread packets make an error come before the end. */
    stage_turn(stage);
    stage_turn(stage);
}

static int request_link(struct stage *stage)
{
    static const char request[] = "{\"command\":\"handover\",\"listen\":[\"127.0.0.1:53\"]}";
    ND_AUTO(nd_closep) int client = stage_request(stage, request, strlen(request));
    for (int turns = 0; !stage->daemon.handover.offered; turns++) {
        REQUIRE(turns < 10);
        stage_turn(stage);
    }

    char reply[64];
    int link;
    REQUIRE(nd_receive_with_fd(client, reply, sizeof(reply), &link) > 0);
    return link;
}

/* It retires once, when told to, and in the end it always serves again. */
static void talk_to_old_daemon(struct input input)
{
    struct stage *stage = stage_new();
    const struct nd_daemon *daemon = &stage->daemon;
    struct peer peer = peer_on(request_link(stage));
    bool has_retired = false, retired = false;

    for (int n = 0; n < MAX_PACKETS && input.len; n++) {
        uint8_t kind = send_packet(stage, &peer, input_part(&input));
        if (kind == ND_LINK_SERVING && !has_retired)
            has_retired = retired = true;
        else if (kind == ND_LINK_LEAVING)
            retired = false;
        REQUIRE(daemon->life.retired == retired && daemon->life.serving != retired);
    }

    hang_up(stage, &peer);
    REQUIRE(daemon->life.serving && !daemon->handover.link);
    stage_free(stage);
}

/* Once the offer is complete, it takes no more sockets. */
static void talk_to_new_daemon(struct input input)
{
    struct stage *stage = stage_new();
    struct nd_daemon *daemon = &stage->daemon;
    const struct nd_takeover *takeover = &daemon->takeover;
    int ends[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) == 0);
    nd_takeover_begin(daemon, ends[0]);
    struct peer peer = peer_on(ends[1]);

    for (int n = 0; n < MAX_PACKETS && input.len; n++) {
        bool was_offered = takeover->offered;
        size_t sockets = daemon->sockets.count;
        int control_fd = takeover->control_fd;

        uint8_t kind = send_packet(stage, &peer, input_part(&input));
        REQUIRE(takeover->offered == (was_offered || kind == ND_LINK_OFFERED));
        REQUIRE(!was_offered ||
                (daemon->sockets.count == sockets && takeover->control_fd == control_fd));
        REQUIRE(takeover->standby_count <= ND_MAX_STANDBYS);
    }

    hang_up(stage, &peer);
    REQUIRE(!takeover->reader);
    stage_free(stage);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct input input = { data, ND_MIN(size, ND_LINK_PAYLOAD_MAX / 2) };
    talk_to_old_daemon(input);
    talk_to_new_daemon(input);
    return 0;
}
