#include "threads.h"

#include <string.h>

#include "ntrace/nettrace/framing.h"

enum {
    GUID_SIZE = 16,
    /* Version 4 never says that a thread has ended, and a service may start millions. */
    MOST_REMEMBERED = 16384
};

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

bool nt_threads_define(nt_threads *threads, nt_cursor block, bool strict)
{
    while (nt_cursor_left(&block) && threads->ids.count <= NT_MAX_THREADS) {
        nt_cursor row = nt_take_cursor(&block, nt_take_u16(&block));
        uint64_t index = nt_take_var(&row), id = index;

        while (nt_cursor_left(&row)) {
            uint8_t item = nt_take_u8(&row);

            if (item == 2)
                threads->pid = (uint32_t)nt_take_var(&row);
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
        threads->highest_index = NT_MAX(threads->highest_index, index);
    }
    return true;
}

static void take_label(nt_cursor *block, uint8_t kind, uint8_t activities[2 * GUID_SIZE])
{
    static const uint8_t sizes[] = {0, 16, 16, 16, 8, 0, 0, 1, 8, 1, 1};

    if (kind == 5 || kind == 6) {
        nt_take_vstr(block);
        if (kind == 5)
            nt_take_vstr(block);
        else
            nt_take_var(block);
    } else if (kind && kind < NT_COUNT(sizes)) {
        const uint8_t *value = nt_take(block, sizes[kind]);

        if (value && kind <= 2)
            memcpy(activities + (kind == 2 ? GUID_SIZE : 0), value, GUID_SIZE);
    } else {
        nt_cursor_fail(block);
    }
}

bool nt_threads_define_labels(nt_threads *threads, nt_cursor block)
{
    uint64_t index = nt_take_u32(&block);
    uint64_t end = index + nt_take_u32(&block);

    for (; index < end && !block.failed && nt_threads_size(threads) <= NT_MAX_THREADS; index++) {
        uint8_t activities[2 * GUID_SIZE] = {0}, label;

        do {
            label = nt_take_u8(&block);
            take_label(&block, label & 0x7F, activities);
        } while (label < 0x80 && !block.failed);
        *nt_map_at(&threads->labels, index) =
            nt_intern(&threads->activities, activities, sizeof(activities)) + 1;
    }
    return !block.failed;
}

uint64_t nt_threads_id(const nt_threads *threads, uint64_t index)
{
    const uint64_t *id = nt_map_find(&threads->ids, index);

    return id ? *id : index;
}

void nt_threads_label(const nt_threads *threads, uint64_t list, nt_event *event)
{
    static const char none[2 * GUID_SIZE];
    uint32_t number = (uint32_t)nt_map_get(&threads->labels, list);
    const char *activities = number ? nt_pool_text(&threads->activities, number - 1) : none;

    memcpy(event->activity, activities, GUID_SIZE);
    memcpy(event->related_activity, activities + GUID_SIZE, GUID_SIZE);
}

void nt_threads_lapse(nt_threads *threads, bool threads_too)
{
    nt_map_free(&threads->labels);
    nt_pool_free(&threads->activities);
    if (threads_too)
        nt_map_free(&threads->ids);
    if (threads_too || threads->sequences.count > MOST_REMEMBERED) {
        uint64_t own = nt_map_get(&threads->sequences, NT_OWN_THREAD);

        nt_map_free(&threads->sequences);
        *nt_map_at(&threads->sequences, NT_OWN_THREAD) = own;
        threads->forgetful = true;
    }
}

size_t nt_threads_size(const nt_threads *threads)
{
    return NT_MAX(NT_MAX(threads->sequences.count, threads->ids.count),
                  NT_MAX(threads->labels.count, threads->activities.count));
}

void nt_threads_free(nt_threads *threads)
{
    nt_map_free(&threads->sequences);
    nt_map_free(&threads->ids);
    nt_map_free(&threads->labels);
    nt_pool_free(&threads->activities);
}
