/* Tests the log, with stderr on a pipe that the test reads when it chooses. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "unit.h"
#include "util/log.h"

static FILE *output;
static int real_stderr;

static void capture(void)
{
    int ends[2];
    ck_assert_int_eq(pipe(ends), 0);
    real_stderr = dup(STDERR_FILENO);
    dup2(ends[1], STDERR_FILENO);
    close(ends[1]);
    output = fdopen(ends[0], "r");
}

static void release(void)
{
    dup2(real_stderr, STDERR_FILENO);
    close(real_stderr);
    fclose(output);
}

/* Checks the program's name, and returns what follows it. */
static const char *next_line(void)
{
    static char line[4096];
    size_t name_len = strlen(program_invocation_short_name);
    UNIT_REQUIRE(fgets(line, sizeof(line), output));
    UNIT_REQUIRE(strncmp(line, program_invocation_short_name, name_len) == 0);
    return line + name_len + strlen(": ");
}

START_TEST(a_message_is_one_line)
{
    capture();
    nd_log("a\nb\033c");
    nd_log("%9000s", "");
    nd_log("end");
    ck_assert_str_eq(next_line(), "a?b?c\n");
    ck_assert_ptr_nonnull(strchr(next_line(), '\n'));
    ck_assert_str_eq(next_line(), "end\n");
    release();
}
END_TEST

START_TEST(a_full_pipe_loses_lines_and_says_how_many)
{
    enum {
        LINES = 50000
    };
    capture();
    ck_assert_int_eq(nd_log_start(), 0);
    ck_assert_int_eq(nd_log_start_thread(), 0);
    for (int i = 0; i < LINES; i++)
        nd_log("nobody is reading this yet, and there is far more of it than two pipes hold");
    ck_assert_uint_gt(nd_log_dropped(), 0);
    ck_assert_int_eq(fcntl(STDERR_FILENO, F_GETFL) & O_NONBLOCK, 0);

    size_t written = 0, lost = 0;
    while (written + lost < LINES) {
        const char *line = next_line();
        if (strstr(line, "log lines were lost"))
            lost += strtoul(line, NULL, 10);
        else
            written++;
    }
    ck_assert_uint_eq(lost, nd_log_dropped());
    nd_log_stop();
    release();
}
END_TEST

START_TEST(a_limited_line_comes_five_times_then_counts_the_rest)
{
    capture();
    struct nd_log_limit limit = { 0 };
    for (int i = 0; i < 100; i++)
        nd_log_limited(&limit, "%d", i);
    limit.busy_until_ms -= 5000; /* as if five seconds had passed */
    nd_log_limited(&limit, "later");
    nd_log_limited(&limit, "too soon");
    nd_log("end");

    for (int i = 0; i < 5; i++)
        ck_assert_int_eq(strtol(next_line(), NULL, 10), i);
    ck_assert_str_eq(next_line(), "later (95 similar lines skipped)\n");
    ck_assert_str_eq(next_line(), "end\n");
    release();
}
END_TEST

Suite *unit_suite(void)
{
    Suite *suite = suite_create("log");
    TCase *tcase = unit_case(suite, "log");
    tcase_add_test(tcase, a_message_is_one_line);
    tcase_add_test(tcase, a_full_pipe_loses_lines_and_says_how_many);
    tcase_add_test(tcase, a_limited_line_comes_five_times_then_counts_the_rest);
    return suite;
}
