#include "life/phase.h"

/* clang-format off */
const struct nd_phase_tasks nd_phase_tasks[ND_PHASES] = {
    [ND_SERVING]    = { .answers = true, .has_http = true, .has_control = true, .reloads = true },
    [ND_OFFERING]   = { .answers = true, .has_http = true, .has_control = true },
    [ND_SERVING_IN_PARALLEL]  = { .answers = true, .has_http = true, .reloads = true },
    [ND_SAVING]     = { .answers = true, .has_http = true, .has_control = true, .stopping = true },
    [ND_LAST_OFFER] = { .answers = true, .has_http = true, .has_control = true, .stopping = true },
    [ND_DRAINING]   = { .has_http = true, .has_control = true, .stopping = true },
    [ND_HANDING_BACK]   = { .stopping = true },
    [ND_RETIRING]   = { .stopping = true },
    [ND_DONE]       = { .stopping = true },
};

/* A cell that is left out is 0, which is ND_TAKING_OVER. No event leads back to that phase, so 0
 * can stand for "no change". */
static const enum nd_phase transitions[ND_PHASES][ND_LIFE_EVENTS] = {
    [ND_TAKING_OVER] = { [ND_MAY_SERVE] = ND_SERVING, [ND_TOLD_TO_STOP] = ND_DONE },
    [ND_SERVING]     = { [ND_SUCCESSOR_ASKS] = ND_OFFERING, [ND_TOLD_TO_STOP] = ND_SAVING },
    [ND_OFFERING]    = { [ND_SUCCESSOR_SERVES] = ND_STANDING_BY,
                         [ND_SUCCESSOR_SERVES_ELSEWHERE] = ND_SERVING_IN_PARALLEL,
                         [ND_SUCCESSOR_GONE] = ND_SERVING, [ND_TOLD_TO_STOP] = ND_LAST_OFFER },
    [ND_STANDING_BY] = { [ND_SUCCESSOR_GONE] = ND_SERVING, [ND_TOLD_TO_STOP] = ND_RETIRING },
    [ND_SERVING_IN_PARALLEL]   = { [ND_SUCCESSOR_GONE] = ND_SERVING, [ND_TOLD_TO_STOP] = ND_RETIRING },
    [ND_SAVING]      = { [ND_SUCCESSOR_ASKS] = ND_LAST_OFFER, [ND_SAVED] = ND_DRAINING,
                         [ND_STANDBY_MAY_SERVE] = ND_HANDING_BACK },
    [ND_LAST_OFFER]  = { [ND_SUCCESSOR_SERVES] = ND_RETIRING,
                         [ND_SUCCESSOR_SERVES_ELSEWHERE] = ND_RETIRING,
                         [ND_SUCCESSOR_GONE] = ND_SAVING },
    [ND_DRAINING]    = { [ND_SUCCESSOR_ASKS] = ND_LAST_OFFER, [ND_DRAINED] = ND_DONE },
    [ND_HANDING_BACK]    = { [ND_DRAINED] = ND_DONE },
    [ND_RETIRING]    = { [ND_STANDBY_MAY_SERVE] = ND_HANDING_BACK, [ND_DRAINED] = ND_DONE },
};
/* clang-format on */

enum nd_phase nd_phase_next(enum nd_phase phase, enum nd_life_event event)
{
    return transitions[phase][event] ?: phase;
}
