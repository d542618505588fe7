/* All that a client sends to the control socket, which has the daemon's own commands. */
#include <errno.h>
#include <string.h>

#include "fuzz.h"
#include "stage.h"

#define MAX_BYTES (2 * ND_CONTROL_REQUEST_MAX)
#define MAX_TURNS (4 * MAX_BYTES)

/* Blank lines do not count, nor does what follows a line that is too long. */
static size_t count_requests(struct input input)
{
    size_t count = 0, len = 0;
    for (bool blank = true; input.len && len < ND_CONTROL_REQUEST_MAX;) {
        uint8_t byte = input_byte(&input);
        len = byte == '\n' ? 0 : len + 1;
        bool is_space = byte == ' ' || byte == '\t' || byte == '\r' || byte == '\n';
        count += blank && (!is_space || len == ND_CONTROL_REQUEST_MAX);
        blank = byte == '\n' || (blank && is_space);
    }
    return count;
}

/* Each line is an object. Only the entries of `show` are not the last line of a reply. */
static size_t count_replies(const char *output, size_t len)
{
    size_t count = 0;
    for (const char *line = output, *end; line < output + len; line = end + 1) {
        end = memchr(line, '\n', output + len - line);
        REQUIRE(end);
        json_auto_t *reply = json_loadb(line, end - line, JSON_REJECT_DUPLICATES, NULL);
        REQUIRE(json_is_object(reply));
        count += !json_object_get(reply, "records");
    }
    return count;
}

static bool has_endless_call(const struct nd_daemon *daemon)
{
    return daemon->top || !nd_list_empty(&daemon->traces) || daemon->reload.call_count;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static char output[4 << 20];
    struct input input = { data, ND_MIN(size, MAX_BYTES) };
    struct stage *stage = stage_new();
    int client = stage_request(stage, input.bytes, input.len);

    size_t len = 0;
    bool ended = false;
    for (int turns = 0; !ended && !has_endless_call(&stage->daemon); turns++) {
        REQUIRE(turns < MAX_TURNS && len < sizeof(output));
        stage_turn(stage);
        ssize_t got = read(client, output + len, sizeof(output) - len);
        ended = got == 0 || (got < 0 && errno != EAGAIN);
        len += ND_MAX(got, 0);
    }

    size_t replies = count_replies(output, len), requests = count_requests(input);
    REQUIRE(ended ? replies == requests : replies <= requests);
    close(client);
    stage_free(stage);
    return 0;
}
