/* Reads the sources of settings: the command line and the files. Each file that the daemon depends
 * on is added to config->files, so that a change to it causes a reload. */
#pragma once

#include "config/scope.h"

/* Parses a file's text[0..len) and adds its values to the config. A zero byte must follow the text,
 * and the parser may overwrite the text. */
typedef int nd_source_parser(char *text, size_t len, const char *file, struct nd_config *config);

/* Parses neardns.conf or a file in conf.d into config->settings. Its values replace those of
 * earlier files, unless it uses "+=". */
nd_source_parser nd_config_file_parse;

/* These parse the two files of the kube-dns ConfigMap into config->servers. An entry is skipped
 * with a warning if it is unusable or its zone already has servers. A file that is blank or cannot
 * be parsed adds nothing. */
nd_source_parser nd_kube_dns_stub_domains; /* {"corp.example": ["10.0.0.1:5353"]} */
nd_source_parser nd_kube_dns_upstreams;    /* ["192.0.2.1", "192.0.2.2"] */

/* Sets config->action and config->settings->flags, and points *path at the value of --config, if
 * any. Stops at --help or --version. Returns 0, -ENOMEM, or -EINVAL with config->error set. */
int nd_flags_parse(int argc, char *const argv[], struct nd_config *config, const char **path);

/* Adds a path to config->files without reading the file. Returns the copy of the path, or NULL if
 * memory runs out. Call this before reading the file, or a change in between could be missed. */
const char *nd_sources_watch(struct nd_config *config, const char *path);

/* Reads the settings file, and then the conf.d directory beside it, into config->settings. A NULL
 * path means the default file. Returns 0 or a negative errno, and sets config->error for any error
 * but -ENOMEM. */
int nd_sources_load_settings(struct nd_config *config, const char *given_path);

/* Reads the files that other programs write: the kube-dns ConfigMap, resolv.conf and the hosts
 * files. A file that has an error causes a warning, and keeps the values that it has in `old`,
 * which may be NULL. Returns 0 or -ENOMEM. */
int nd_sources_follow(struct nd_config *config, const struct nd_config *old);

/* Reads and parses a file without watching it. With a NULL parser, it only checks that the file can
 * be read. Returns 0 or a negative errno, and sets config->error for any error but -ENOMEM. */
int nd_sources_read(const char *path, size_t max_len, nd_source_parser *parse,
                    struct nd_config *config);
