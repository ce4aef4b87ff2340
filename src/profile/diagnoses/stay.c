#include "stay.h"

/* Returns the innermost frame of that function, or NT_NO_FRAME. */
static uint32_t frame_in(const nt_frames *frames, nt_calls stack, uint32_t function)
{
    for (size_t at = 0; at < stack.depth; at++)
        if (frames->items[stack.frames[at]].function == function)
            return stack.frames[at];
    return NT_NO_FRAME;
}

/* Returns the first of the steps that have the function from then on. */
static size_t first_step_in(const nt_frames *frames, const nt_thread_state *seen, uint32_t function)
{
    size_t first = seen->trail_count;

    while (first && frame_in(frames, seen->trail[first - 1].stack, function) != NT_NO_FRAME)
        first--;
    return first;
}

static nt_stay measure(const nt_frames *frames, const nt_thread_state *seen, uint32_t function,
                       size_t first)
{
    uint64_t start = NT_MIN(nt_trail_at(seen, first).first, seen->time), previous = start;
    uint64_t most = 0, running = 0, all = 0;
    nt_stay stay = {NT_NO_FRAME, seen->time - start};
    nt_map times = {0};

    for (size_t i = first; i <= seen->trail_count; i++) {
        nt_stack_span step = nt_trail_at(seen, i);
        uint32_t frame = frame_in(frames, step.stack, function);
        uint64_t time = step.last - NT_MIN(previous, step.last) + 1;
        uint64_t *sum = nt_map_at(&times, frame);

        /* A sample that has no line should not outvote those that have one. */
        *sum = frames->items[frame].source.file ? *sum + time + 1 : 1;
        if (*sum > most) {
            most = *sum;
            stay.frame = frame;
        }
        all += time;
        running += step.running ? time : 0;
        previous = step.last;
    }
    nt_map_free(&times);
    stay.is_busy = seen->is_busy || running > all / 2;
    return stay;
}

nt_stay nt_stay_of(const nt_frames *frames, const nt_thread_state *seen, uint64_t span)
{
    nt_calls calls = nt_own_calls(frames, seen->stack);

    for (size_t at = 0; at < calls.depth; at++) {
        uint32_t function = frames->items[calls.frames[at]].function;
        size_t first;

        if (!nt_is_application(frames, calls.frames[at]))
            continue;
        first = first_step_in(frames, seen, function);
        if (!first || seen->trail[first - 1].last + span <= seen->time)
            return measure(frames, seen, function, first);
    }
    return (nt_stay){NT_NO_FRAME};
}
