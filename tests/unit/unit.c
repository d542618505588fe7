#include "unit.h"

#include <malloc.h>
#include <net/if.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

static void map_to_root(const char *path, unsigned id)
{
    FILE *file = fopen(path, "we");
    ck_assert_ptr_nonnull(file);
    fprintf(file, "0 %u 1\n", id);
    ck_assert_int_eq(fclose(file), 0);
}

void unit_enter_network(void)
{
    uid_t user = geteuid();
    if (unshare(CLONE_NEWNET) < 0) {
        ck_assert_msg(unshare(CLONE_NEWUSER | CLONE_NEWNET) == 0, "cannot make a namespace");
        map_to_root("/proc/self/uid_map", user);
    }

    int fd = socket(AF_INET, SOCK_DGRAM, 0);
    struct ifreq loopback = { .ifr_name = "lo", .ifr_flags = IFF_UP };
    ck_assert_int_eq(ioctl(fd, SIOCSIFFLAGS, &loopback), 0);
    close(fd);
}

/* A sanitizer replaces malloc, so mallinfo2() sees nothing. The sanitizer defines this instead. */
/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
size_t __sanitizer_get_current_allocated_bytes(void) __attribute__((weak));

struct unit_heap unit_measure_heap(void)
{
    if (__sanitizer_get_current_allocated_bytes) {
        size_t bytes = __sanitizer_get_current_allocated_bytes();
        return (struct unit_heap){ bytes, bytes };
    }
    struct mallinfo2 info = mallinfo2();
    return (struct unit_heap){ info.uordblks + info.hblkhd, info.arena + info.hblkhd };
}

TCase *unit_case(Suite *suite, const char *name)
{
    TCase *tcase = tcase_create(name);
    tcase_set_timeout(tcase, 60);
    suite_add_tcase(suite, tcase);
    return tcase;
}

int main(void)
{
    SRunner *runner = srunner_create(unit_suite());
    srunner_run_all(runner, CK_ENV);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
