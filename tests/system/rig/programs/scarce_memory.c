/* Preloaded, fails one allocation in N, by seeded chance. N is the 32-bit number in the file
 * $SCARCE_MEMORY_FILE, and 0 fails none. The next number there counts the failures. */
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

#define HEADROOM_BYTES ((size_t)64 * 1024)

static struct shared {
    _Atomic uint32_t one_in, failures;
} * shared;

static _Thread_local unsigned seed = 1;
static _Thread_local bool has_headroom;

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

static bool is_in(const void *caller, const char *file)
{
    Dl_info info;
    return dladdr(caller, &info) && strstr(info.dli_fname, file);
}

static bool is_parser(const void *caller)
{
    return is_in(caller, "/libconfuse.") || is_in(caller, "/libjansson.") ||
           is_in(caller, "/libldns.") || is_in(caller, "/libc.");
}

/* As in a real heap, a parser gets its memory if src/util/headroom.h has just found some. */
static bool must_fail(size_t size, const void *caller)
{
    uint32_t one_in = shared ? shared->one_in : 0;
    bool fails = one_in && (uint32_t)rand_r(&seed) % one_in == 0;
    if (size >= HEADROOM_BYTES && is_in(caller, "neardnsd"))
        has_headroom = !fails;
    if (!fails || (has_headroom && is_parser(caller)))
        return false;

    shared->failures++;
    errno = ENOMEM;
    return true;
}

#define FIND_REAL(function)            \
    static __typeof__(function) *real; \
    if (!real)                         \
    *(void **)&real = dlsym(RTLD_NEXT, #function)

void *malloc(size_t size)
{
    FIND_REAL(malloc);
    return must_fail(size, __builtin_return_address(0)) ? NULL : real(size);
}

void *calloc(size_t nmemb, size_t size)
{
    FIND_REAL(calloc);
    return must_fail(nmemb * size, __builtin_return_address(0)) ? NULL : real(nmemb, size);
}

void *realloc(void *ptr, size_t size)
{
    FIND_REAL(realloc);
    return must_fail(size, __builtin_return_address(0)) ? NULL : real(ptr, size);
}
