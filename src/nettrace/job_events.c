#include "ntrace/nettrace/job_events.h"

enum {
    FRAME_IS_MANAGED = 1,
    FRAME_IS_TEST = 2,
    FRAME_IS_APPROXIMATE = 4
};

nt_job_process nt_read_job_process(const nt_event *event)
{
    nt_cursor payload = nt_payload_of(event);
    nt_job_process process;
    uint32_t ending;

    process.pid = nt_take_u32(&payload);
    process.parent = nt_take_u32(&payload);
    process.flags = nt_take_u32(&payload);
    ending = nt_take_u32(&payload);
    process.ending = ending <= NT_ENDING_SIGNAL ? (nt_ending)ending : NT_ENDING_UNKNOWN;
    process.code = nt_take_u32(&payload);
    process.start_time = nt_take_u64(&payload);
    process.end_time = nt_take_u64(&payload);
    process.cpu = nt_take_u64(&payload);
    process.idle = nt_take_u64(&payload);
    process.peak_memory = nt_take_u64(&payload);
    process.memory = nt_take_u64(&payload);
    process.memory_limit = nt_take_u64(&payload);
    process.name = nt_take_text(&payload);
    process.command = nt_take_text(&payload);
    return process;
}

void nt_buf_add_job_process(nt_buf *payload, const nt_job_process *process)
{
    nt_buf_u32(payload, process->pid);
    nt_buf_u32(payload, process->parent);
    nt_buf_u32(payload, process->flags);
    nt_buf_u32(payload, process->ending);
    nt_buf_u32(payload, process->code);
    nt_buf_u64(payload, process->start_time);
    nt_buf_u64(payload, process->end_time);
    nt_buf_u64(payload, process->cpu);
    nt_buf_u64(payload, process->idle);
    nt_buf_u64(payload, process->peak_memory);
    nt_buf_u64(payload, process->memory);
    nt_buf_u64(payload, process->memory_limit);
    nt_buf_add_as_utf16(payload, process->name);
    nt_buf_add_as_utf16(payload, process->command);
}

void nt_job_process_free(nt_job_process *process)
{
    free(process->name);
    free(process->command);
}

nt_crash nt_read_crash(const nt_event *event)
{
    nt_cursor payload = nt_payload_of(event);
    nt_crash crash;

    crash.signal = nt_take_text(&payload);
    crash.exception_type = nt_take_text(&payload);
    crash.note = nt_take_text(&payload);
    return crash;
}

void nt_buf_add_crash(nt_buf *payload, const nt_crash *crash)
{
    nt_buf_add_as_utf16(payload, crash->signal);
    nt_buf_add_as_utf16(payload, crash->exception_type);
    nt_buf_add_as_utf16(payload, crash->note);
}

void nt_crash_free(nt_crash *crash)
{
    free(crash->signal);
    free(crash->exception_type);
    free(crash->note);
}

nt_crash_frame nt_read_crash_frame(const nt_event *event)
{
    nt_cursor payload = nt_payload_of(event);
    uint32_t flags = nt_take_u32(&payload);
    nt_crash_frame frame = {(flags & FRAME_IS_MANAGED) != 0, (flags & FRAME_IS_TEST) != 0};

    frame.is_approximate = (flags & FRAME_IS_APPROXIMATE) != 0;
    frame.line = nt_take_u32(&payload);
    frame.repeats = nt_take_u32(&payload);
    frame.module = nt_take_text(&payload);
    frame.method = nt_take_text(&payload);
    frame.file = nt_take_text(&payload);
    return frame;
}

void nt_buf_add_crash_frame(nt_buf *payload, const nt_crash_frame *frame)
{
    nt_buf_u32(payload, (frame->is_managed ? FRAME_IS_MANAGED : 0U) |
                            (frame->is_test ? FRAME_IS_TEST : 0U) |
                            (frame->is_approximate ? FRAME_IS_APPROXIMATE : 0U));
    nt_buf_u32(payload, frame->line);
    nt_buf_u32(payload, frame->repeats);
    nt_buf_add_as_utf16(payload, frame->module);
    nt_buf_add_as_utf16(payload, frame->method);
    nt_buf_add_as_utf16(payload, frame->file);
}

void nt_crash_frame_free(nt_crash_frame *frame)
{
    free(frame->module);
    free(frame->method);
    free(frame->file);
}
