/* Writes the log lines about upstreams, overload, expired overrides and changed settings. */
#pragma once

#include "config/config.h"
#include "resolver/resolver.h"

void nd_notice_log(const struct nd_notice *notice);

/* Logs how `config` differs from `old`, which is NULL when the daemon starts. */
void nd_notice_log_changes(const struct nd_config *config, const struct nd_config *old);

struct nd_error_text {
    char s[64];
};

/* Describes a server's error, which is an rcode or a negative errno. */
struct nd_error_text nd_server_error_text(int error);
