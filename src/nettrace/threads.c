#include "threads.h"

#include <string.h>

#include "ntrace/nettrace/framing.h"

enum {
    GUID_SIZE = 16,
    /* Version 4 never says that a thread has ended, and a service may start millions. */
    MOST_REMEMBERED = 16384,
    SPACE_SHIFT = 48, /* no process uses the bits of an address from here on */
    SPACES = 1 << 15
};

enum {
    LABEL_ACTIVITY = 1,
    LABEL_RELATED_ACTIVITY,
    LABEL_TRACE_ID,
    LABEL_SPAN_ID,
    LABEL_TEXT,
    LABEL_NUMBER,
    LABEL_OPCODE,
    LABEL_KEYWORDS,
    LABEL_LEVEL,
    LABEL_VERSION
};

typedef struct {
    uint8_t activity[GUID_SIZE], related[GUID_SIZE];
    nt_overrides overrides;
} label_list;

uint64_t *nt_threads_advance(nt_threads *threads, uint64_t key, uint32_t passed, uint32_t *lost)
{
    size_t known = threads->sequences.count;
    uint64_t *last = nt_map_at(&threads->sequences, key);
    uint32_t gap = passed - (uint32_t)*last;
    bool forgotten = threads->forgetful && threads->sequences.count > known;

    /* A step back is a new thread with an old id. */
    *lost = gap > INT32_MAX || !passed || forgotten ? 0 : gap;
    *last = passed;
    return last;
}

static void note_owner(nt_threads *threads, uint64_t index, uint32_t pid)
{
    uint64_t *number;

    *nt_map_at(&threads->owners, index) = 0;
    if (!pid)
        return;
    number = nt_map_at(&threads->processes, pid);
    if (!*number)
        *number = threads->processes.count;
    *nt_map_at(&threads->owners, index) = (*number - 1) % SPACES << SPACE_SHIFT | pid;
    threads->pid = pid;
}

bool nt_threads_define(nt_threads *threads, nt_cursor block, bool strict)
{
    while (nt_cursor_left(&block) && threads->ids.count <= NT_MAX_THREADS) {
        nt_cursor row = nt_take_cursor(&block, nt_take_u16(&block));
        uint64_t index = nt_take_var(&row), id = index;
        uint32_t pid = 0;

        while (nt_cursor_left(&row)) {
            uint8_t item = nt_take_u8(&row);

            if (item == 2)
                pid = (uint32_t)nt_take_var(&row);
            else if (item == 3)
                id = nt_take_var(&row);
            else if (item == 1 || item == 4)
                for (int strings = item == 4 ? 2 : 1; strings; strings--)
                    nt_take_vstr(&row);
            else if (strict)
                return false;
            else
                break;
        }
        if (row.failed)
            return false;
        *nt_map_at(&threads->ids, index) = id;
        note_owner(threads, index, pid);
        threads->highest_index = NT_MAX(threads->highest_index, index);
    }
    return true;
}

static void take_label(nt_cursor *block, uint8_t kind, label_list *list)
{
    nt_overrides *overrides = &list->overrides;
    const uint8_t *guid;

    switch (kind) {
    case LABEL_ACTIVITY:
    case LABEL_RELATED_ACTIVITY:
        guid = nt_take(block, GUID_SIZE);
        if (guid)
            memcpy(kind == LABEL_ACTIVITY ? list->activity : list->related, guid, GUID_SIZE);
        break;
    case LABEL_TRACE_ID:
    case LABEL_SPAN_ID:
        nt_take(block, kind == LABEL_TRACE_ID ? 16 : 8);
        break;
    case LABEL_TEXT:
        nt_take_vstr(block);
        nt_take_vstr(block);
        break;
    case LABEL_NUMBER:
        nt_take_vstr(block);
        nt_take_var(block);
        break;
    case LABEL_OPCODE:
        overrides->opcode = nt_take_u8(block);
        overrides->has_any = overrides->has_opcode = true;
        break;
    case LABEL_KEYWORDS:
        overrides->keywords = nt_take_u64(block);
        overrides->has_any = overrides->has_keywords = true;
        break;
    case LABEL_LEVEL:
        overrides->level = nt_take_u8(block);
        overrides->has_any = overrides->has_level = true;
        break;
    case LABEL_VERSION:
        overrides->version = nt_take_u8(block);
        overrides->has_any = overrides->has_version = true;
        break;
    default:
        nt_cursor_fail(block);
    }
}

bool nt_threads_define_labels(nt_threads *threads, nt_cursor block)
{
    uint64_t index = nt_take_u32(&block);
    uint64_t end = index + nt_take_u32(&block);

    for (; index < end && !block.failed && nt_threads_size(threads) <= NT_MAX_THREADS; index++) {
        label_list list = {0};
        uint8_t label;

        do {
            label = nt_take_u8(&block);
            take_label(&block, label & 0x7F, &list);
        } while (label < 0x80 && !block.failed);
        *nt_map_at(&threads->labels, index) = nt_intern(&threads->lists, &list, sizeof(list)) + 1;
    }
    return !block.failed;
}

uint64_t nt_threads_id(const nt_threads *threads, uint64_t index)
{
    const uint64_t *id = nt_map_find(&threads->ids, index);

    return id ? *id : index;
}

void nt_threads_owner(const nt_threads *threads, uint64_t index, nt_event *event)
{
    uint64_t owner = nt_map_get(&threads->owners, index);

    event->pid = (uint32_t)owner;
    event->space = owner >> SPACE_SHIFT << SPACE_SHIFT;
}

nt_overrides nt_threads_label(const nt_threads *threads, uint64_t list, nt_event *event)
{
    uint32_t number = (uint32_t)nt_map_get(&threads->labels, list);
    label_list labels = {0};

    if (number)
        memcpy(&labels, nt_pool_text(&threads->lists, number - 1), sizeof(labels));
    memcpy(event->activity, labels.activity, GUID_SIZE);
    memcpy(event->related_activity, labels.related, GUID_SIZE);
    return labels.overrides;
}

void nt_threads_lapse(nt_threads *threads, bool threads_too)
{
    nt_map_free(&threads->labels);
    nt_pool_free(&threads->lists);
    if (threads_too) {
        nt_map_free(&threads->ids);
        nt_map_free(&threads->owners);
    }
    if (threads_too || threads->sequences.count > MOST_REMEMBERED) {
        uint64_t own = nt_map_get(&threads->sequences, NT_OWN_THREAD);

        nt_map_free(&threads->sequences);
        *nt_map_at(&threads->sequences, NT_OWN_THREAD) = own;
        threads->forgetful = true;
    }
}

size_t nt_threads_size(const nt_threads *threads)
{
    return NT_MAX(
        NT_MAX(threads->sequences.count, NT_MAX(threads->ids.count, threads->processes.count)),
        NT_MAX(threads->labels.count, threads->lists.count));
}

void nt_threads_free(nt_threads *threads)
{
    nt_map_free(&threads->sequences);
    nt_map_free(&threads->ids);
    nt_map_free(&threads->owners);
    nt_map_free(&threads->processes);
    nt_map_free(&threads->labels);
    nt_pool_free(&threads->lists);
}
