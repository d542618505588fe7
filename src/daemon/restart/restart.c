#include "daemon/restart/restart.h"

#include <errno.h>
#include <string.h>

#include "daemon/notices.h"
#include "daemon/query_log.h"
#include "daemon/restart/link.h"
#include "daemon/restart/request.h"
#include "daemon/restart/service.h"
#include "util/clock.h"
#include "util/log.h"

/* musl, and the headers of Linux before 5.14, do not define this option. */
#ifndef SO_NETNS_COOKIE
#define SO_NETNS_COOKIE 71
#endif

#define STOP_MS 20000 /* the longest that stopping may take, even if the disk is stuck */

static struct nd_moment this_moment(ND_UNUSED void *ctx)
{
    struct timespec wall;
    clock_gettime(CLOCK_REALTIME, &wall);
    uint64_t now_us = nd_now_us();
    struct nd_moment now = {
        .now_ms = now_us / 1000,
        .boot_ms = (now_us - nd_clock_host_offset_us()) / 1000,
        .wall_ms = wall.tv_sec * UINT64_C(1000) + wall.tv_nsec / 1000000,
    };

    ND_AUTO(nd_fclosep) FILE *file = fopen("/proc/sys/kernel/random/boot_id", "re");
    if (file && fread(now.boot_id, sizeof(now.boot_id), 1, file) != 1)
        now.boot_id[0] = '\0';
    return now;
}

static void send_fd(struct nd_restart *restart, int link, enum nd_packet_kind kind, int fd)
{
    nd_link_send(&restart->links, link,
                 (struct nd_packet){ .kind = kind, .has_fd = true, .fd = fd });
}

/* A TCP connection is passed to the daemon that serves next. Closing it instead could lose a query
 * that the client is just sending. */
static void pass_on_client(void *ctx, int fd)
{
    struct nd_restart *restart = ctx;
    int link = nd_life_replacement_link(&restart->life);
    if (link != ND_NO_LINK)
        send_fd(restart, link, ND_PACKET_CLIENT, fd);
    else
        nd_service_store_client(fd);
}

/* The sockets stay open in every phase, so that they can be passed to another process and so that
 * this daemon can serve again. */
static void enter(void *ctx, enum nd_phase from, enum nd_phase to)
{
    struct nd_restart *restart = ctx;
    const struct nd_phase_tasks *had = &nd_phase_tasks[from], *has = &nd_phase_tasks[to];
    if (to == ND_DONE) {
        uv_stop(restart->loop);
        return;
    }

    if (has->answers && !had->answers)
        nd_listen_resume(restart->listener);
    else if (!has->answers && had->answers)
        nd_listen_pause(restart->listener, pass_on_client, restart);

    if (!has->has_control)
        nd_reload_pass_on(restart->reload);
    nd_reload_allow(restart->reload, has->reloads);
    if (restart->control && has->has_control != had->has_control)
        nd_control_pause(restart->control, !has->has_control);

    size_t overrides = nd_resolver_overrides(restart->life.cx.resolver)->count;
    if (from == ND_TAKING_OVER && overrides)
        nd_log("blocks and pins in force: %zu; \"neardnsctl overrides\" lists them", overrides);
    if (from == ND_TAKING_OVER)
        nd_service_ready(restart->sockets);
    nd_restart_beat(restart);
}

/* First close any control socket inherited in an earlier attempt. Otherwise this daemon could
 * connect to that socket and wait for its own reply. */
static int ask(void *ctx)
{
    struct nd_restart *restart = ctx;
    nd_control_free(ND_MOVE(restart->control));
    nd_closep(&restart->control_fd);
    restart->control_fd = -1;
    restart->is_elsewhere = false;

    int link = nd_request_link(*restart->config);
    if (link >= 0 && nd_link_open(&restart->links, restart->loop, &restart->life, link) < 0) {
        close(link);
        return -EAGAIN;
    }
    return link;
}

/* A failure at the default path is not fatal. That path needs privileges, and a daemon on a high
 * port should run without them. */
static int open_control(struct nd_restart *restart)
{
    const struct nd_config *config = *restart->config;
    int ret = nd_control_new(restart->loop, config->control_path, restart->control_fd,
                             restart->commands, restart->commands_ctx, &restart->control);
    restart->control_fd = -1;
    if (ret < 0)
        nd_log("cannot open the control socket %s: %s; %schoose another path with --control",
               config->control_path, strerror(-ret),
               config->control_is_default ? "serving without it; " : "");
    return config->control_is_default ? 0 : ret;
}

static int open_listeners(struct nd_restart *restart)
{
    struct nd_config_error error;
    nd_sockets_prune(restart->sockets, *restart->config);
    int ret =
        nd_sockets_listen(restart->sockets, restart->listener, *restart->config, NULL, &error);
    if (ret < 0) {
        nd_log("%s", error.text);
        return ret;
    }

    restart->has_listeners = true;
    nd_notice_log_changes(*restart->config, NULL);
    nd_publisher_attach(restart->publisher);
    return 0;
}

/* The process's first extra thread, which writes the log, starts only after the privileges are
 * dropped, so that it cannot inherit them. */
static int confine(void *ctx)
{
    struct nd_restart *restart = ctx;
    const struct nd_config *config = *restart->config;
    int ret = nd_privileges_drop(config, &restart->user);
    if (ret < 0)
        return ret;

    if (config->state_dir)
        nd_disk_check(config->state_dir);
    nd_query_log_apply(config);
    ret = nd_log_start_thread();
    if (ret < 0)
        nd_log("cannot start the log: %s", strerror(-ret));
    return ret;
}

/* This runs again if a takeover has to start over. */
static int prepare(void *ctx, bool taking_over)
{
    struct nd_restart *restart = ctx;
    const char *state_dir = (*restart->config)->state_dir;
    if (state_dir)
        nd_override_file_load(&restart->override_file, state_dir);
    if (!taking_over && state_dir)
        nd_disk_load(&restart->life, state_dir);

    int ret = restart->has_listeners ? 0 : open_listeners(restart);
    if (ret == 0)
        ret = open_control(restart);

    /* The listeners and the control socket belong to the old daemon until it has yielded. */
    if (taking_over)
        nd_listen_pause(restart->listener, pass_on_client, restart);
    if (taking_over && restart->control)
        nd_control_pause(restart->control, true);

    if (ret == 0)
        ret = nd_privileges_prepare(*restart->config, restart->control, &restart->user);
    if (ret == 0)
        nd_query_log_prepare(*restart->config, &restart->user);
    return ret < 0 ? ret : restart->is_elsewhere ? ND_HAS_OWN_SOCKETS : ND_SHARES_SOCKETS;
}

/* Identifies the socket's network namespace. Returns 0 on a kernel that cannot report it. */
static uint64_t network_of(int fd)
{
    uint64_t cookie = 0;
    getsockopt(fd, SOL_SOCKET, SO_NETNS_COOKIE, &cookie, &(socklen_t){ sizeof(cookie) });
    return cookie;
}

static void adopt_socket(struct nd_restart *restart, int fd)
{
    ND_AUTO(nd_closep) int local = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    restart->is_elsewhere = local >= 0 && network_of(fd) != network_of(local);
    if (restart->is_elsewhere)
        close(fd);
    else
        nd_sockets_inherit(restart->sockets, fd);
}

static void adopt(void *ctx, enum nd_packet_kind kind, int fd)
{
    struct nd_restart *restart = ctx;
    if (kind == ND_PACKET_CLIENT) {
        nd_listen_adopt(restart->listener, fd);
    } else if (kind == ND_PACKET_SOCKET) {
        adopt_socket(restart, fd);
    } else if (kind == ND_PACKET_CONTROL) {
        nd_closep(&restart->control_fd);
        restart->control_fd = fd;
    } else {
        nd_link_open(&restart->links, restart->loop, &restart->life, fd);
    }
}

static void close_link(void *ctx, int fd)
{
    nd_link_close(&((struct nd_restart *)ctx)->links, fd);
}

static void send_packet(void *ctx, int link, struct nd_packet packet)
{
    nd_link_send(&((struct nd_restart *)ctx)->links, link, packet);
}

static size_t backlog(void *ctx, int link)
{
    return nd_link_backlog(&((struct nd_restart *)ctx)->links, link);
}

static void start_disk_job(void *ctx, enum nd_disk_job job, const uint8_t *bytes, size_t len)
{
    struct nd_restart *restart = ctx;
    nd_disk_start(&restart->disk, restart->loop, (*restart->config)->state_dir, job, bytes, len);
}

static void save_overrides(void *ctx, const uint8_t *bytes, size_t len)
{
    struct nd_restart *restart = ctx;
    nd_override_file_save(&restart->override_file, restart->loop, (*restart->config)->state_dir,
                          bytes, len);
}

static void take_history(void *ctx, const uint8_t *piece, size_t len)
{
    nd_recorder_receive(((struct nd_restart *)ctx)->recorder, piece, len);
}

void nd_restart_start(struct nd_restart *restart, struct nd_life_context cx)
{
    cx.io = (struct nd_life_io){
        .ctx = restart,
        .log = nd_log,
        .moment = this_moment,
        .enter = enter,
        .ask = ask,
        .prepare = prepare,
        .confine = confine,
        .adopt = adopt,
        .close = close_link,
        .send = send_packet,
        .backlog = backlog,
        .disk = start_disk_job,
        .save_overrides = save_overrides,
        .take_history = take_history,
    };
    nd_life_init(&restart->life, cx);
    nd_list_init(&restart->links);
    restart->life.saver.has_disk = (*restart->config)->state_dir;
    restart->disk.life = &restart->life;
    restart->override_file.store = &restart->life.override_store;
    restart->control_fd = -1;
    nd_service_inherit(restart->sockets, restart->listener, *restart->config);
}

/* Does nothing during a takeover, because it starts threads, and no thread may start before the
 * privileges are dropped. */
void nd_restart_beat(struct nd_restart *restart)
{
    const struct nd_life *life = &restart->life;
    if (life->phase == ND_TAKING_OVER)
        return;
    nd_service_beat(restart->loop, restart->sockets, nd_phase_tasks[life->phase].stopping);
    nd_web_beat(restart->web, life->phase, &(*restart->config)->http);

    /* Use _exit, because an orderly exit would wait for the stuck thread of the pool. */
    if (life->stopping_ms && nd_now_ms() > life->stopping_ms + STOP_MS) {
        nd_log("could not stop within %d s; exiting without saving the cache", STOP_MS / 1000);
        nd_log_stop();
        _exit(EXIT_FAILURE);
    }
}

void nd_restart_hand_over(struct nd_restart *restart, struct nd_control_call *call,
                          const json_t *request)
{
    int link = nd_grant_link(call, request, *restart->config, nd_life_can_offer(&restart->life));
    if (link < 0 || nd_link_open(&restart->links, restart->loop, &restart->life, link) < 0) {
        nd_closep(&link);
        return;
    }

    for (size_t i = 0; i < restart->sockets->count; i++)
        send_fd(restart, link, ND_PACKET_SOCKET, restart->sockets->all[i].fd);
    send_fd(restart, link, ND_PACKET_CONTROL, nd_control_fd(restart->control));
    nd_life_offer(&restart->life, link, nd_now_ms());
}

void nd_restart_deinit(struct nd_restart *restart)
{
    nd_control_free(restart->control);
    nd_life_deinit(&restart->life);
    nd_closep(&restart->control_fd);
    nd_fclosep(&restart->disk.file);
}
