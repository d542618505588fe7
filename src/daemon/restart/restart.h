/* Implements struct nd_life_io, and so carries out the decisions of the life cycle (src/life) on
 * real sockets and the real disk. */
#pragma once

#include "daemon/privileges.h"
#include "daemon/recorder.h"
#include "daemon/reload.h"
#include "daemon/restart/disk.h"
#include "daemon/restart/override_file.h"
#include "daemon/web.h"

/* Fill in the first group of fields, and zero the rest. */
struct nd_restart {
    uv_loop_t *loop;
    struct nd_config *const *config;
    struct nd_listen *listener;
    struct nd_sockets *sockets;
    struct nd_publisher *publisher;
    struct nd_reload *reload;
    struct nd_web *web;
    struct nd_recorder *recorder;
    const struct nd_control_command *commands;
    void *commands_ctx;

    struct nd_life life;
    struct nd_list links;
    struct nd_disk disk;
    struct nd_override_file override_file;
    struct nd_control *control; /* or NULL */
    int control_fd;             /* inherited from the old daemon and not yet in use, or -1 */
    bool is_elsewhere;          /* the old daemon's sockets are in another network namespace */
    bool has_listeners;
    struct nd_user user;
};

/* Starts the life cycle. Fill in all of `cx` except `io`. Calls to nd_life_step then drive the life
 * cycle, which stops the loop when the daemon is ready to exit. */
void nd_restart_start(struct nd_restart *restart, struct nd_life_context cx);

/* Call at each heartbeat. */
void nd_restart_beat(struct nd_restart *restart);

/* Answers a new daemon's request for a hand-over. */
void nd_restart_hand_over(struct nd_restart *restart, struct nd_control_call *call,
                          const json_t *request);

/* The loop must run once more afterwards, to free the links and the control socket. */
void nd_restart_deinit(struct nd_restart *restart);
