/* Small macros and cleanup functions that are used throughout the code. */
#pragma once

#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define ND_LEN(array) (sizeof(array) / sizeof((array)[0]))
#define ND_CONTAINER(ptr, type, member) ((type *)((char *)(ptr) - (offsetof(type, member))))

/* These evaluate an argument twice. */
#define ND_MIN(a, b) ((a) < (b) ? (a) : (b))
#define ND_MAX(a, b) ((a) > (b) ? (a) : (b))
#define ND_CLAMP(x, low, high) ND_MIN(ND_MAX(x, low), high)

#define ND_UNUSED __attribute__((unused))
#define ND_MUST_CHECK __attribute__((warn_unused_result))
#define ND_PRINTF(format_at) __attribute__((format(printf, (format_at), (format_at) + 1)))

/* Calls release(&variable) when the variable goes out of scope. */
#define ND_AUTO(release) __attribute__((cleanup(release)))

/* Yields the pointer's value, and sets the variable that held it to NULL. */
#define ND_MOVE(ptr)                    \
    ({                                  \
        __typeof__(ptr) moved_ = (ptr); \
        (ptr) = NULL;                   \
        moved_;                         \
    })

static inline void nd_freep(void *ptr)
{
    free(*(void **)ptr);
}

static inline void nd_fclosep(FILE **file)
{
    if (*file)
        fclose(*file);
}

static inline void nd_closep(const int *fd)
{
    if (*fd >= 0)
        close(*fd);
}
