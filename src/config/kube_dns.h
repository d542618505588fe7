/* The two files of Kubernetes's kube-dns ConfigMap, which are JSON. No I/O. */
#pragma once

#include "config/scope.h"

/* Each adds servers for zones that the settings give none, and warns of the others. A blank file
 * says nothing. They return 0, -ENOMEM, or -EINVAL with *error filled in. */
typedef int nd_kube_dns_parser(const char *text, size_t len, const char *file,
                               struct nd_config *config, struct nd_scopes *scopes,
                               struct nd_config_error *error);

/* {"corp.example": ["10.0.0.1:5353"]} */
nd_kube_dns_parser nd_kube_dns_stub_domains;

/* ["192.0.2.1", "192.0.2.2"] */
nd_kube_dns_parser nd_kube_dns_upstreams;
