/* What the daemon says in its log about upstreams, load and settings. */
#pragma once

#include "config/config.h"
#include "resolver/resolver.h"

void nd_notice_log(const struct nd_notice *notice);

/* Says what is new in config. old is NULL at the start. */
void nd_notice_log_changes(const struct nd_config *config, const struct nd_config *old);

struct nd_error_text {
    char s[64];
};

/* Words for a server's error, which is an rcode or a negative errno. */
struct nd_error_text nd_server_error_text(int error);
