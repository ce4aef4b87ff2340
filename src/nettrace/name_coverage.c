#include "ntrace/nettrace/name_coverage.h"

#include <stdio.h>

#include "ntrace/base/map.h"
#include "ntrace/nettrace/methods.h"
#include "ntrace/nettrace/own_events.h"

/* A stack that samples have used since the last sequence point. */
typedef struct {
    uint64_t samples;
    uint64_t cpu_samples;
    size_t first, depth; /* in `frames` */
} live_stack;

typedef struct {
    uint64_t address;
    uint64_t frames;
    uint64_t cpu_callers; /* frames of CPU samples, but not the innermost, which may be a stub */
    uint64_t first_seen;
} address_use;

typedef struct {
    nt_name_coverage *coverage;
    nt_methods *methods;
    live_stack *stacks;
    size_t stack_count, stack_capacity;
    uint32_t *frames; /* indexes of `uses` */
    size_t frame_count, frame_capacity;
    address_use *uses;
    size_t use_capacity;
    nt_map addresses; /* to an index of `uses`, plus 1 */
} name_counter;

static uint32_t use_of(name_counter *self, uint64_t address, uint64_t timestamp)
{
    uint64_t *number = nt_map_at(&self->addresses, address);

    if (!*number) {
        *number = self->addresses.count;
        NT_GROW(self->uses, self->addresses.count, self->use_capacity);
        self->uses[*number - 1] = (address_use){address, .first_seen = timestamp};
    }
    return (uint32_t)(*number - 1);
}

static void note_stack(name_counter *self, const nt_event *event)
{
    nt_stack *stack = event->stack;

    NT_APPEND(self->stacks, self->stack_count, self->stack_capacity,
              (live_stack){.first = self->frame_count, stack->depth});
    stack->tag = self->stack_count;
    NT_GROW(self->frames, self->frame_count + stack->depth, self->frame_capacity);
    for (uint32_t i = 0; i < stack->depth; i++)
        self->frames[self->frame_count++] = use_of(self, stack->frames[i], event->timestamp);
}

static void settle_last_stack(name_counter *self)
{
    const live_stack *stack = &self->stacks[--self->stack_count];

    for (size_t frame = stack->first; frame < stack->first + stack->depth; frame++) {
        address_use *use = &self->uses[self->frames[frame]];

        use->frames += stack->samples;
        use->cpu_callers += frame > stack->first ? stack->cpu_samples : 0;
    }
    self->frame_count = stack->first;
}

static void note_seal(name_counter *self, const nt_event *event)
{
    nt_buf text = {0};

    snprintf(self->coverage->seal_reason, sizeof(self->coverage->seal_reason), "%s",
             nt_read_own_event(event, &text).seal_note.reason);
    nt_buf_free(&text);
}

static void on_event(void *context, const nt_event *event)
{
    name_counter *self = context;
    nt_event_kind kind = event->type->kind;
    live_stack *stack;

    if ((kind == NT_EVENT_SAMPLE || kind == NT_EVENT_CPU_SAMPLE) && event->stack) {
        if (!event->stack->tag)
            note_stack(self, event);
        stack = &self->stacks[event->stack->tag - 1];
        if (kind == NT_EVENT_SAMPLE || event->type->sample_period)
            stack->samples++;
        if (kind == NT_EVENT_CPU_SAMPLE)
            stack->cpu_samples++;
        if (event->space) /* then the stack is a copy that lasts for this event alone */
            settle_last_stack(self);
    } else if (nt_methods_want(event)) {
        nt_methods_add(self->methods, event);
    } else if (event->type->kind == NT_EVENT_SEAL) {
        note_seal(self, event);
    } else if (kind == NT_EVENT_AOT_PROGRAM) {
        self->coverage->is_aot = true;
    }
}

static void settle_stacks(void *context, uint64_t timestamp)
{
    name_counter *self = context;

    (void)timestamp;
    while (self->stack_count)
        settle_last_stack(self);
}

static void count_names(name_counter *self)
{
    const nt_tally *tally = &self->coverage->reading.tally;

    settle_stacks(self, 0);
    nt_methods_index(self->methods);
    for (size_t i = 0; i < self->addresses.count; i++) {
        const address_use *use = &self->uses[i];
        const nt_method *method = nt_methods_find(self->methods, use->address, use->first_seen);
        uint64_t frames =
            tally->samples || tally->header.is_shared ? use->frames : use->cpu_callers;

        if (method && method->kind != NT_CODE_MANAGED && !tally->header.is_shared)
            continue;
        self->coverage->frames += frames;
        self->coverage->named_frames += method ? frames : 0;
        self->coverage->deduced_frames += method && !method->named_by ? frames : 0;
    }
}

int nt_measure_name_coverage(const char *path, const nt_progress *progress,
                             nt_name_coverage *coverage, nt_error *error)
{
    name_counter self = {coverage, nt_methods_new()};
    nt_read_options options = {.consumer = {.event = on_event,
                                            .sequence_point = settle_stacks,
                                            .context = &self,
                                            .keep_stacks = true,
                                            .strict = true},
                               .progress = progress ? *progress : (nt_progress){0}};
    int result;

    *coverage = (nt_name_coverage){0};
    result = nt_read_trace(path, &options, &coverage->reading, error);
    if (!result)
        count_names(&self);
    nt_reading_free(&coverage->reading);
    nt_methods_free(self.methods);
    nt_map_free(&self.addresses);
    free(self.stacks);
    free(self.frames);
    free(self.uses);
    return result;
}
