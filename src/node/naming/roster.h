/* The roster: which pod has which address, according to a directory of CNI results. */
#pragma once

#include <stdio.h>

#include "pods/names.h"

/* A deleted pod keeps its addresses for this long, unless another pod gets them. The daemon learns
 * of the kernel cache's hits up to two seconds late, and needs the name until then. */
#define ND_ROSTER_LINGER_MS 4000

/* If the directory has more files than this, only the newest are read. */
#define ND_ROSTER_FILES_MAX 8192

/* All zeroes is an empty roster. */
struct nd_roster {
    struct nd_result_file *files; /* as of the last scan, oldest first */
    size_t file_count;
    struct nd_roster_entry *entries;
    size_t entry_count;
    int error; /* of the last attempt to open the directory */
};

/* Reads the files that are new or changed since the last scan, or that it could not read. A
 * directory that is missing counts as empty. Returns whether the list has changed. */
bool nd_roster_scan(struct nd_roster *roster, const char *path, uint64_t now_ms);

/* Returns the time at which a scan would next drop a deleted pod, or ND_NEVER. */
uint64_t nd_roster_next_ms(const struct nd_roster *roster);

/* Writes the list in the form that nd_pod_names_parse reads. */
void nd_roster_print(const struct nd_roster *roster, FILE *out);

void nd_roster_deinit(struct nd_roster *roster);
