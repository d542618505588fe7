/* This preloaded library shifts a process's clocks by the seconds in the file $CLOCK_SHIM_FILE. */
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

struct shift {
    int64_t wall_s;
    int64_t boot_s;
};

/* Other libraries' constructors may read the clock before this library's has run. */
static const struct shift no_shift;
static const volatile struct shift *shift = &no_shift;

__attribute__((constructor)) static void map_shift(void)
{
    const char *path = getenv("CLOCK_SHIM_FILE");
    int fd = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (fd < 0)
        abort();

    shift = mmap(NULL, sizeof(*shift), PROT_READ, MAP_SHARED, fd, 0);
    if (shift == MAP_FAILED)
        abort();
    close(fd);
}

int clock_gettime(clockid_t clock_id, struct timespec *tp)
{
    if (syscall(SYS_clock_gettime, clock_id, tp) < 0)
        return -1;

    if (clock_id == CLOCK_REALTIME || clock_id == CLOCK_REALTIME_COARSE)
        tp->tv_sec += shift->wall_s;
    else if (clock_id == CLOCK_BOOTTIME)
        tp->tv_sec += shift->boot_s;
    return 0;
}

int gettimeofday(struct timeval *restrict tv, void *restrict tz)
{
    if (syscall(SYS_gettimeofday, tv, tz) < 0)
        return -1;

    tv->tv_sec += shift->wall_s;
    return 0;
}

time_t time(time_t *timer)
{
    struct timespec now = { 0 };
    clock_gettime(CLOCK_REALTIME, &now);
    if (timer)
        *timer = now.tv_sec;
    return now.tv_sec;
}
