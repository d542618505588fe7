#include "daemon/restart/request.h"

#include <errno.h>
#include <pwd.h>
#include <string.h>

#include "daemon/restart/link.h"
#include "daemon/restart/sockets.h"
#include "util/log.h"
#include "util/unix.h"

#define VERSION 1
#define TIMEOUT_S 5

/* Whether the peer runs as root, as this process's user, or as `user`, which may be NULL. */
static bool is_trusted(int fd, const struct passwd *user)
{
    struct ucred peer;
    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) }) == 0 &&
           (peer.uid == 0 || peer.uid == geteuid() || (user && peer.uid == user->pw_uid));
}

static bool send_request(int fd, const struct nd_config *config)
{
    json_auto_t *request = json_pack("{ss si so}", ND_CONTROL_KEY_COMMAND, ND_HANDOVER_COMMAND,
                                     "version", VERSION, "listen", nd_listen_json(config));
    return json_dumpfd(request, fd, ND_CONTROL_JSON) == 0 && shutdown(fd, SHUT_WR) == 0;
}

static int give_up(const struct nd_config *config, const char *why)
{
    nd_log("cannot take over from the daemon at %s: %s", config->control_path, why);
    return -ENOENT;
}

int nd_request_link(const struct nd_config *config)
{
    struct timeval timeout = { .tv_sec = TIMEOUT_S };
    ND_AUTO(nd_closep) int fd = nd_unix_connect(config->control_path, TIMEOUT_S);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout)) < 0)
        return -ENOENT;

    /* The old daemon supplies the cache, and so controls the answers that this daemon will give. */
    if (!is_trusted(fd, geteuid() == 0 ? getpwnam(config->user) : NULL))
        return give_up(config, "it was started by another user");

    char line[ND_CONTROL_REQUEST_MAX];
    int link = -1;
    ssize_t len = send_request(fd, config) ? nd_receive_with_fd(fd, line, sizeof(line), &link) : -1;
    if (link >= 0)
        return link;

    bool cut_off = len == 0 || (len < 0 && errno != EAGAIN);
    json_auto_t *reply = json_loadb(line, ND_MAX(len, 0), 0, NULL);
    if (cut_off || json_is_true(json_object_get(reply, ND_CONTROL_KEY_RETRY)))
        return -EAGAIN;
    return give_up(config, json_string_value(json_object_get(reply, ND_CONTROL_KEY_ERROR))
                               ?: "it did not answer the request");
}

/* Two daemons with no listen address in common share the control path only by accident. */
static bool shares_an_address(const struct nd_config *config, const json_t *addresses)
{
    for (size_t i = 0; i < json_array_size(addresses); i++) {
        const char *text = json_string_value(json_array_get(addresses, i));
        union nd_addr addr;
        if (text && nd_addr_parse(text, 0, &addr) == 0 && nd_listens_at(config, &addr))
            return true;
    }
    return false;
}

static int refuse(struct nd_control_call *call, const char *why)
{
    ND_LOG_LIMITED("refused a hand-over: %s", why);
    nd_control_fail(call, "%s", why);
    return -1;
}

int nd_grant_link(struct nd_control_call *call, const json_t *request,
                  const struct nd_config *config, int readiness)
{
    static const char granted[] = "{\"" ND_HANDOVER_COMMAND "\":true}\n";
    int client = nd_control_call_fd(call), ends[2];

    if (!is_trusted(client, NULL))
        return refuse(call, "only root or the daemon's own user may take over");
    if (!shares_an_address(config, json_object_get(request, "listen")))
        return refuse(call,
                      "the two daemons have no address in common in their \"listen\" settings");
    if (readiness == -EMLINK)
        return refuse(call, "too many older daemons are standing by; stop them with SIGTERM");
    if (readiness < 0) {
        nd_control_retry(call,
                         "the daemon is busy with another hand-over, a flush, a block or a pin");
        return -1;
    }
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return refuse(call, strerror(errno));

    /* The largest packet must fit the send buffer, and the system's default size may have been
     * lowered. Sending is not checked: if the new daemon does not get its end, the link closes. */
    setsockopt(ends[0], SOL_SOCKET, SO_SNDBUF, &(int){ ND_PACKET_PAYLOAD_MAX }, sizeof(int));
    nd_send_with_fd(client, granted, strlen(granted), ends[1]);
    close(ends[1]);
    nd_control_finish(call);
    return ends[0];
}
