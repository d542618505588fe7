/* This preloaded library fails one allocation in N, chosen by a seeded random generator. N is the
 * first 32-bit number in the file $SCARCE_MEMORY_FILE, and 0 fails none. The second number in that
 * file counts the failures. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct shared {
    _Atomic uint32_t one_in, failures;
};

static struct shared *shared;

static _Thread_local unsigned seed = 1;

__attribute__((constructor)) static void map_file(void)
{
    const char *path = getenv("SCARCE_MEMORY_FILE");
    int fd = path ? open(path, O_RDWR | O_CLOEXEC) : -1;
    void *mapped = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (fd < 0 || mapped == MAP_FAILED)
        abort();
    close(fd);
    shared = mapped;
}

/* The other libraries, such as libuv and jansson, abort or crash when an allocation fails. */
static bool should_cope(const void *caller)
{
    Dl_info info;
    return dladdr(caller, &info) &&
           (strstr(info.dli_fname, "neardnsd") || strstr(info.dli_fname, "/libcares.") ||
            strstr(info.dli_fname, "/libmicrohttpd."));
}

static bool must_fail(const void *caller)
{
    uint32_t one_in = shared ? shared->one_in : 0;
    if (!one_in || (uint32_t)rand_r(&seed) % one_in != 0 || !should_cope(caller))
        return false;

    shared->failures++;
    errno = ENOMEM;
    return true;
}

/* LeakSanitizer calls this. c-ares 1.34 leaks some of its own memory when an allocation fails, for
 * example in ares_init_options. The pattern names its allocator rather than the library, so that a
 * leak in one of the daemon's callbacks is still reported. */
const char *__lsan_default_suppressions(void)
{
    return "leak:ares_malloc_zero\n";
}

#define FIND_REAL(function)            \
    static __typeof__(function) *real; \
    if (!real)                         \
    *(void **)&real = dlsym(RTLD_NEXT, #function)

void *malloc(size_t size)
{
    FIND_REAL(malloc);
    return must_fail(__builtin_return_address(0)) ? NULL : real(size);
}

void *calloc(size_t nmemb, size_t size)
{
    FIND_REAL(calloc);
    return must_fail(__builtin_return_address(0)) ? NULL : real(nmemb, size);
}

void *realloc(void *ptr, size_t size)
{
    FIND_REAL(realloc);
    return must_fail(__builtin_return_address(0)) ? NULL : real(ptr, size);
}
