/* Reads the files that settings come from, and adds each to config->files. Functions return 0, or a
 * negative errno with *error filled in unless it is -ENOMEM. */
#pragma once

#include "config/resolv_conf.h"
#include "config/scope.h"

/* Only adds it. Call this before reading the file, or a change in between could be missed. */
int nd_sources_watch(struct nd_config *config, const char *path);

/* The settings file, or the default one for NULL, and then conf.d beside it. */
int nd_sources_load_settings(struct nd_config *config, const char *given_path,
                             struct nd_scopes *scopes, struct nd_config_error *error);

/* Watches the same files, but takes their text from `good`. */
int nd_sources_recall_settings(struct nd_config *config, const char *given_path,
                               const struct nd_config *good, struct nd_scopes *scopes,
                               struct nd_config_error *error);

/* Takes the text from `good`, unless that is NULL. */
int nd_sources_load_kube_dns(struct nd_config *config, const char *dir,
                             const struct nd_config *good, struct nd_scopes *scopes,
                             struct nd_config_error *error);

int nd_sources_load_resolv_conf(struct nd_config *config, const char *path,
                                struct nd_resolv_conf *out, struct nd_config_error *error);

/* Adds to config->records. */
int nd_sources_load_hosts(struct nd_config *config, const char *path,
                          struct nd_config_error *error);

/* Only sees that it can be read. */
int nd_sources_load_ca_file(struct nd_config *config, const char *path,
                            struct nd_config_error *error);
