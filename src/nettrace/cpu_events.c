#include "ntrace/nettrace/cpu_events.h"

enum {
    SAMPLE_IS_CUT = 1,
    SYMBOL_IS_KERNEL = 1,
    SYMBOL_IS_UNLOADED = 2
};

nt_cpu_sample nt_read_cpu_sample(const nt_event *event)
{
    nt_cursor payload = nt_payload_of(event);
    nt_cpu_sample sample;

    if (event->type->sample_period)
        return (nt_cpu_sample){nt_take_var(&payload) * event->type->sample_period};
    sample.weight = nt_take_u64(&payload);
    sample.is_cut = nt_take_u32(&payload) & SAMPLE_IS_CUT;
    return sample;
}

void nt_buf_add_cpu_sample(nt_buf *payload, nt_cpu_sample sample)
{
    nt_buf_u64(payload, sample.weight);
    nt_buf_u32(payload, sample.is_cut ? SAMPLE_IS_CUT : 0);
}

nt_native_symbol nt_read_native_symbol(const nt_event *event, nt_utf16 *name, nt_utf16 *module)
{
    nt_cursor payload = nt_payload_of(event);
    nt_native_symbol symbol;
    uint32_t flags;

    symbol.start = nt_take_u64(&payload);
    symbol.size = nt_take_u32(&payload);
    flags = nt_take_u32(&payload);
    symbol.is_kernel = flags & SYMBOL_IS_KERNEL;
    symbol.is_unloaded = flags & SYMBOL_IS_UNLOADED;
    *name = nt_take_utf16(&payload);
    *module = nt_take_utf16(&payload);
    return symbol;
}

void nt_buf_add_native_symbol(nt_buf *payload, nt_native_symbol symbol, const char *name,
                              const char *module)
{
    nt_buf_u64(payload, symbol.start);
    nt_buf_u32(payload, symbol.size);
    nt_buf_u32(payload, (symbol.is_kernel ? SYMBOL_IS_KERNEL : 0U) |
                            (symbol.is_unloaded ? SYMBOL_IS_UNLOADED : 0U));
    nt_buf_add_as_utf16(payload, name);
    nt_buf_add_as_utf16(payload, module);
}

nt_thread_time nt_read_thread_time(const nt_event *event)
{
    nt_cursor payload = nt_payload_of(event);
    nt_thread_time time;

    time.user = nt_take_u64(&payload);
    time.kernel = nt_take_u64(&payload);
    time.queued = nt_take_u64(&payload);
    return time;
}

void nt_buf_add_thread_time(nt_buf *payload, nt_thread_time time)
{
    nt_buf_u64(payload, time.user);
    nt_buf_u64(payload, time.kernel);
    nt_buf_u64(payload, time.queued);
}

nt_utf16 nt_read_thread_name(const nt_event *event)
{
    nt_cursor payload = nt_payload_of(event);

    return nt_take_utf16(&payload);
}

void nt_buf_add_thread_name(nt_buf *payload, const char *name)
{
    nt_buf_add_as_utf16(payload, name);
}

nt_sampling nt_read_sampling(const nt_event *event, nt_utf16 *advice)
{
    nt_cursor payload = nt_payload_of(event);
    nt_sampling sampling;

    sampling.thread_interval = nt_take_u64(&payload);
    sampling.cpu_interval = nt_take_u64(&payload);
    sampling.has_kernel_frames = nt_take_u32(&payload) != 0;
    *advice = nt_take_utf16(&payload);
    return sampling;
}

void nt_buf_add_sampling(nt_buf *payload, nt_sampling sampling, const char *advice)
{
    nt_buf_u64(payload, sampling.thread_interval);
    nt_buf_u64(payload, sampling.cpu_interval);
    nt_buf_u32(payload, sampling.has_kernel_frames);
    nt_buf_add_as_utf16(payload, advice);
}

nt_samples_lost nt_read_samples_lost(const nt_event *event)
{
    nt_cursor payload = nt_payload_of(event);
    nt_samples_lost lost;

    lost.count = nt_take_u64(&payload);
    lost.weight = nt_take_u64(&payload);
    return lost;
}

void nt_buf_add_samples_lost(nt_buf *payload, nt_samples_lost lost)
{
    nt_buf_u64(payload, lost.count);
    nt_buf_u64(payload, lost.weight);
}
