#include "cpu_samples.h"

#include "ntrace/base/units.h"
#include "ntrace/nettrace/cpu_events.h"

/* A damaged weight must not make the sums overflow. */
#define HEAVIEST (3600 * NT_SECOND)

static void add_sample(nt_address_rows *rows, const nt_event *event, uint64_t time)
{
    nt_cpu_sample sample = nt_read_cpu_sample(event);
    uint64_t weight = NT_MIN(sample.weight, HEAVIEST);
    nt_row row = {time, time + weight, weight, 1, .metric = NT_METRIC_CPU};

    row.label = sample.is_cut ? NT_LABEL_CUT_SAMPLE : NT_LABEL_WHOLE_SAMPLE;
    nt_address_rows_add_at(rows, row, event->thread, event->stack);
}

void nt_cpu_samples_add(nt_address_rows *rows, nt_cpu_facts *facts, const nt_event *event,
                        uint64_t time)
{
    if (event->type->kind == NT_EVENT_CPU_SAMPLE) {
        add_sample(rows, event, time);
    } else if (event->type->kind == NT_EVENT_SAMPLES_LOST) {
        nt_samples_lost lost = nt_read_samples_lost(event);

        facts->lost_samples += lost.count;
        facts->lost_time += lost.weight;
    }
}
