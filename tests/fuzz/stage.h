/* A serving daemon around a fixture. It has a control socket, and no way to the network. */
#pragma once

#include "daemon/daemon.h"
#include "fixture.h"

struct stage {
    struct fixture fixture;
    struct nd_daemon daemon;
    struct nd_config config;
    union nd_addr listen; /* 127.0.0.1:53, but never opened */
    size_t fds_before;
};

struct stage *stage_new(void);

/* Returns a client of the control socket, which has sent this and nothing more will. */
int stage_request(struct stage *stage, const void *bytes, size_t len);

/* One turn of the loop, without waiting. */
void stage_turn(struct stage *stage);

/* Checks that no descriptor and no handle is left. Close your own first. */
void stage_free(struct stage *stage);
