#include "rounds.h"

/* Nothing marks the start of a round but a thread that comes up again. */
bool nt_round_picker_wants(nt_round_picker *picker, const nt_trace_header *header,
                           const nt_event *sample)
{
    if (nt_map_get(&picker->rounds, sample->thread) == picker->round) {
        /* The round nearest to its time is picked, which may be a little early. */
        uint64_t time = nt_trace_time(header, sample->timestamp);

        picker->round++;
        picker->is_picked = time + header->sample_period / 2 >= picker->due;
        if (picker->is_picked) {
            bool keeps_step = picker->round > 1 && time < picker->due + picker->interval;

            picker->due = (keeps_step ? picker->due : time) + picker->interval;
            nt_map_free(&picker->rounds); /* to forget the threads that have ended */
        }
    }
    *nt_map_at(&picker->rounds, sample->thread) = picker->round;
    return picker->is_picked;
}

void nt_round_picker_free(nt_round_picker *picker)
{
    nt_map_free(&picker->rounds);
}

/*
 * A round lasts from the sampler's first event to its last before it sleeps. Those are its samples,
 * and with the GC's events also the suspension around them. On a busy machine a round is sometimes
 * long only because a thread had to wait for a core, so none counts for more than the one before.
 */
void nt_hold_meter_see(nt_hold_meter *meter, const nt_trace_header *header, const nt_event *event)
{
    uint64_t time;

    if (event->type->kind == NT_EVENT_SAMPLE)
        meter->sampler_thread = event->capture_thread;
    if (event->capture_thread != meter->sampler_thread)
        return;
    time = nt_trace_time(header, event->timestamp);
    if (time > meter->ended + header->sample_period / 2) {
        uint64_t length = meter->ended - meter->began;

        meter->held += NT_MIN(length, meter->previous);
        meter->previous = length;
        meter->began = time;
    }
    meter->ended = NT_MAX(meter->ended, time);
}
