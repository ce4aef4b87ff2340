/*
 * A series does one thing at a time, so no file is ever read by one task while another seals or
 * deletes it. The table `machine` has the whole order: what each state waits for, and what follows.
 *
 * A rotation keeps the runtime's session and changes only its file, so each event is in exactly
 * one. Mostly each file has its own names. If those do not suffice, the new file gets new sidecars,
 * whose checkpoint is also the old file's rundown. Until they are safely on disk the old sidecars
 * stay, and the new file shares them under a second name.
 *
 * A series that rotates outlasts a full disk. It pauses: the stream is still read, so that the
 * process neither waits nor grows, but is dropped. Once there is room it rotates, and skips a
 * number, which is how readers know of a gap. Names come a little after their addresses, so the
 * file before a gap may have lost some, and always gets a rundown.
 */
#include "file_series.h"

#include <inttypes.h>

#include "ntrace/base/units.h"
#include "ntrace/nettrace/date.h"
#include "ntrace/nettrace/seal.h"
#include "ntrace/os/file.h"
#include "ntrace/os/memory.h"
#include "ntrace/os/process_root.h"

/*
 * An exiting process serves no checkpoint, but ends its stream with a rundown. These bound the wait
 * for that. One that has removed its socket has already sent all that it ever will.
 */
#define EXIT_TIMEOUT (5 * NT_SECOND)
#define EXIT_TIMEOUT_WITHOUT_SOCKET (500 * NT_MILLISECOND)

/* The stream waits for the next file, to keep --rotate-size, but never for long. */
#define MOST_DELAY (100 * NT_MILLISECOND)

#define MEASURING_PERIOD (250 * NT_MILLISECOND) /* of a disk that is short of room */

typedef enum {
    CREATING_FIRST,    /* a worker creates the first file */
    AWAITING_HEADER,   /* the runtime has sent nothing yet */
    CLEARING,          /* a worker deletes an earlier run's sidecars */
    CATCHING_UP,       /* a checkpoint lists the methods from before the names session */
    WRITING,           /* only here does it take up a request */
    CREATING_NEXT,     /* rotation: a worker creates the next file */
    AWAITING_RUNDOWN,  /* the stream is cut, and the next file's checkpoint is coming */
    DRAINING_CUT,      /* the last writes to the file that was cut, and to its sidecars */
    SEALING_CUT,       /* that file is in the sealing queue */
    AWAITING_SNAPSHOT, /* snapshot: its checkpoint and the latest events are coming */
    SEALING_SNAPSHOT,  /* the copy is in the sealing queue */
    DRAINING_LAST,     /* the stream has ended, and the last writes are under way */
    SEALING_LAST,      /* the last file is in the sealing queue */
    ENDED
} state;

typedef enum {
    NO_NEWS,
    READY,    /* what the state waits for has happened */
    FAILED,   /* it never will */
    TOO_LATE, /* it no longer matters */
    ROTATE,   /* the three requests */
    SNAPSHOT,
    FINISH,
    FALL_BACK, /* on sidecars */
    NEWS_COUNT
} news;

typedef struct {
    nt_list link;
    news input; /* ROTATE, SNAPSHOT or FINISH */
    nt_snapshot *snapshot;
} request;

struct nt_file_series {
    nt_series_context *context;
    nt_series_callbacks callbacks;
    nt_runtime *runtime;
    const nt_identity *identity;
    const nt_process_names *names;
    nt_process_root root; /* for its assemblies; the worker of the last file releases it */

    state state;
    nt_list requests;
    nt_timer *deadline;  /* of the state, for those that have one */
    nt_timer *file_time; /* runs until --rotate-time is over */
    bool is_late;        /* the runtime has compiled methods that the names session missed */
    bool is_rotation_queued, is_announced, is_closed, said_nameless, said_altered, said_unreachable;

    nt_trace_file *live;
    nt_sidecar_pair sidecars; /* those that serve the oldest file that is not final */
    unsigned number;          /* of the newest rotated file */

    /* During a rotation. */
    nt_trace_file *cut;
    nt_sidecar_pair new_sidecars;
    bool awaits_exit, renews_names;
    bool checkpoint_is_spare; /* it serves only the file that was cut */
    bool cut_rundown_is_live; /* the process ended, and the live file's rundown serves both */

    nt_snapshot *snapshot; /* the one under way */
    uint64_t owed_bytes;   /* of the live file, that it must have; 0 until that is known */

    /* For a disk that runs short. */
    nt_timer *next_measure;
    nt_disk disk;         /* a worker's, while `is_measuring` */
    uint64_t paused_at;   /* the uv_hrtime() since which nothing is written; or 0 */
    uint64_t waits_since; /* for nt_disk_is_worth_history() */
    bool is_short, is_measuring;
    bool took_room;         /* for a snapshot or a seal, so that a full disk may be our own doing */
    bool names_lacked_room; /* those of `sidecars`, which only a rotation replaces */
    bool rotation_helps; /* it ends the pause, or gives a file whose deletion makes enough room */

    /* While `is_working`, a worker owns the rest. It only reads the fields above. */
    bool is_working;
    nt_held_pair held, new_held;
    nt_held_file live_held;
    nt_trace_file *created;
    nt_error error;
    bool lacked_room; /* to create the next file */
    nt_trace_result result;
};

static const nt_record_config *config_of(const nt_file_series *series)
{
    return series->context->config;
}

static void wake(void *context)
{
    nt_file_series *series = context;

    series->callbacks.changed(series->callbacks.owner);
}

static bool is_streaming(const nt_file_series *series)
{
    return !series->is_closed && series->callbacks.is_streaming(series->callbacks.owner);
}

static bool needs_runtimes_names(const nt_file_series *series)
{
    return nt_config_wants_names(config_of(series)) &&
           !series->callbacks.has_all_names(series->callbacks.owner);
}

/* Whether it keeps sidecars, from which names can be recovered. */
static bool recovers(const nt_file_series *series)
{
    return needs_runtimes_names(series) && !config_of(series)->no_recovery &&
           !series->live->is_special;
}

static bool lacks_sidecars(const nt_file_series *series)
{
    return recovers(series) && !series->sidecars.names && is_streaming(series);
}

static nt_sidecar *open_sidecar(nt_file_series *series, nt_sidecar_kind kind)
{
    const char *trace = series->live->path;
    char *path = kind == NT_SIDECAR_NAMES ? nt_names_path(trace) : nt_checkpoint_path(trace);
    nt_sidecar *sidecar = nt_sidecar_open(series->runtime, kind, path, config_of(series),
                                          &series->identity->secrets, wake, series);

    free(path);
    return sidecar;
}

/* A disk that runs short. */

void nt_file_series_pause(nt_file_series *series)
{
    char *now;

    if (series->paused_at)
        return;
    now = nt_iso_time((int64_t)nt_wall_clock());
    series->paused_at = uv_hrtime();
    series->is_short = true;
    series->rotation_helps = false;
    nt_warning(series->context->messages,
               "the disk is nearly full, so %s (pid %" PRIu64 ") goes unrecorded from %s until "
               "there is room",
               series->identity->name, series->identity->pid, now);
    free(now);
    wake(series);
}

static bool awaits_room(const nt_file_series *series)
{
    return series->paused_at && !series->rotation_helps;
}

static void measure_disk(void *context)
{
    nt_file_series *series = context;

    series->disk = nt_disk_tried(series->names->stem);
}

static void on_measured(void *context)
{
    nt_file_series *series = context;
    const nt_record_config *config = config_of(series);
    const nt_trace_file *oldest = series->cut ? series->cut : series->live;
    uint64_t needed = nt_disk_shortfall(series->disk);
    bool is_worth = nt_disk_is_worth_history(series->disk, &series->waits_since, uv_hrtime());
    bool may_delete = nt_config_deletes(config) && (is_worth || series->took_room);

    series->is_measuring = series->took_room = false;
    series->is_short = needed > 0;
    series->rotation_helps = !needed && series->paused_at;
    nt_timer_start(series->next_measure, MEASURING_PERIOD);
    wake(series);
    if (!needed || series->is_closed ||
        (may_delete && series->callbacks.make_room(series->callbacks.owner, needed)))
        return;
    if (may_delete && nt_spool_status_of(oldest->spool)->written >= needed)
        series->rotation_helps = series->took_room = true;
    else
        nt_file_series_pause(series);
}

static void mind_disk(nt_file_series *series)
{
    if (!nt_config_rotates(config_of(series)) || series->is_closed)
        return;
    if (!series->cut && !series->names_lacked_room &&
        nt_sidecar_lacked_room(series->sidecars.names)) {
        series->names_lacked_room = true;
        nt_file_series_pause(series);
    }
    if (nt_spool_status_of(series->live->spool)->error == UV_ENOSPC)
        nt_file_series_pause(series);
    series->is_short |= nt_spool_room(series->live->spool) != NT_ROOM_PLENTY;
    if (!series->is_short || series->is_measuring || nt_timer_is_running(series->next_measure))
        return;
    series->is_measuring = true;
    nt_work_queue_add(&series->context->chores, measure_disk, on_measured, series);
}

/* The queue of requests. */

static void add_request(nt_file_series *series, news input, nt_snapshot *snapshot)
{
    request *r = nt_alloc(1, sizeof(*r));

    r->input = input;
    r->snapshot = snapshot;
    nt_list_add(&series->requests, &r->link);
    wake(series);
}

/* The first file waits for its first sample, so that it has more than ntrace's own events. */
static bool is_old_enough(const nt_file_series *series, const nt_tally *tally)
{
    const nt_record_config *config = config_of(series);

    return config->rotate_time && !nt_timer_is_running(series->file_time) &&
           (series->number > 1 || tally->samples || !config->samples_threads);
}

/* Beginning another file also saves the rest of a recording whose file has been emptied. */
static void rotate_if_due(nt_file_series *series)
{
    const nt_record_config *config = config_of(series);
    const nt_tally *tally;

    if (!nt_config_rotates(config) || series->is_rotation_queued || !is_streaming(series) ||
        awaits_room(series))
        return;
    tally = series->callbacks.tally(series->callbacks.owner);
    series->is_rotation_queued =
        (series->rotation_helps && !series->cut) ||
        (tally->events &&
         ((config->rotate_size && tally->bytes >= config->rotate_size) ||
          is_old_enough(series, tally) || nt_spool_status_of(series->live->spool)->is_altered));
    if (series->is_rotation_queued)
        add_request(series, ROTATE, NULL);
}

/* What the workers do. */

static void on_work_done(void *context)
{
    nt_file_series *series = context;

    series->is_working = false;
    wake(series);
}

static void start_work(nt_file_series *series, nt_work_queue *queue, nt_callback *work)
{
    series->held = nt_sidecar_pair_held(&series->sidecars);
    series->is_working = true;
    nt_work_queue_add(queue, work, on_work_done, series);
}

static void create_file(void *context)
{
    nt_file_series *series = context;
    nt_trace_file *file = nt_trace_file_create(series->names, series->number, &series->error);

    if (file && series->live) {
        free(file->sidecar_stem);
        file->sidecar_stem = nt_earlier_sidecar_stem(file->path);
        nt_remove_sidecars(file->path);
        nt_held_pair_share(&series->held, series->live->sidecar_stem, file->sidecar_stem);
    }
    series->created = file;
    series->lacked_room =
        !file && series->live && nt_disk_shortfall(nt_disk_tried(series->names->stem));
}

static void discard_created(void *context)
{
    nt_file_series *series = context;

    nt_trace_file_discard(series->created);
    nt_trace_file_free(series->created);
}

/* In a container, an earlier run's sidecars may even have the same process id. */
static void remove_stale_sidecars(void *context)
{
    nt_file_series *series = context;
    const char *trace = series->live->path;
    char *checkpoint = nt_checkpoint_path(trace);

    if (series->sidecars.names)
        nt_file_remove(checkpoint);
    else
        nt_remove_sidecars(trace);
    free(checkpoint);
}

static void seal_cut_file(void *context)
{
    nt_file_series *series = context;
    const nt_trace_file *live = series->live;

    nt_held_pair_restore(&series->new_held, live->path);
    nt_held_file_restore(&series->live_held, live->path);
    nt_trace_file_finalize(series->cut, &series->held, series->root.path, config_of(series),
                           &series->result);
    nt_remove_sidecar_pair(series->renews_names ? live->sidecar_stem : live->path);
    if (series->checkpoint_is_spare)
        nt_remove_sidecar_pair(live->path);
}

static void seal_last_file(void *context)
{
    nt_file_series *series = context;

    if (nt_trace_file_is_used(series->live)) {
        nt_trace_file_finalize(series->live, &series->held, series->root.path, config_of(series),
                               &series->result);
    } else {
        if (series->held.names.written)
            nt_remove_sidecars(series->live->path);
        nt_trace_file_discard(series->live);
    }
    nt_process_root_release(&series->root);
}

static void seal_snapshot(void *context)
{
    nt_file_series *series = context;

    nt_snapshot_seal(series->snapshot, series->identity, series->root.path);
}

/* What each state waits for. */

static news ready_if(bool is_ready)
{
    return is_ready ? READY : NO_NEWS;
}

static news await_worker(nt_file_series *series)
{
    return ready_if(!series->is_working);
}

static news await_creation(nt_file_series *series)
{
    if (series->is_working)
        return NO_NEWS;
    if (!series->created)
        return FAILED;
    if (series->live && (!is_streaming(series) || awaits_room(series)))
        return TOO_LATE;
    return ready_if(!series->callbacks.owes_names(series->callbacks.owner));
}

static news await_header(nt_file_series *series)
{
    if (series->callbacks.tally(series->callbacks.owner)->header.version)
        return READY;
    return series->is_closed ? TOO_LATE : NO_NEWS;
}

static news await_clearing(nt_file_series *series)
{
    return is_streaming(series) ? await_worker(series) : TOO_LATE;
}

static news await_checkpoint(nt_file_series *series)
{
    return ready_if(!is_streaming(series) || nt_sidecar_is_done(series->sidecars.checkpoint));
}

static news await_request(nt_file_series *series)
{
    news input;
    request *next;

    if (series->is_working)
        return NO_NEWS;
    if (lacks_sidecars(series))
        return FALL_BACK;
    if (nt_list_empty(&series->requests))
        return NO_NEWS;
    next = NT_OWNER(series->requests.next, request, link);
    input = next->input;
    series->snapshot = next->snapshot;
    nt_list_remove(&next->link);
    free(next);
    return input;
}

static news await_rundown(nt_file_series *series)
{
    const nt_sidecar *checkpoint = series->new_sidecars.checkpoint;

    if (!nt_sidecar_is_done(checkpoint))
        return NO_NEWS;
    if (!checkpoint || nt_sidecar_pair_is_sound(&series->new_sidecars))
        return READY;
    if (nt_sidecar_has_rundown(checkpoint))
        return FAILED;
    if (series->is_closed)
        return nt_spool_is_idle(series->live->spool) ? FAILED : NO_NEWS;
    if (!is_streaming(series))
        return NO_NEWS;
    if (!series->awaits_exit)
        nt_timer_start(series->deadline, nt_sidecar_is_unreachable(checkpoint)
                                             ? EXIT_TIMEOUT_WITHOUT_SOCKET
                                             : EXIT_TIMEOUT);
    series->awaits_exit = true;
    return nt_timer_is_running(series->deadline) ? NO_NEWS : FAILED;
}

static nt_sidecar_pair *spare_sidecars(nt_file_series *series)
{
    return series->renews_names ? &series->sidecars : &series->new_sidecars;
}

static news await_cut_writes(nt_file_series *series)
{
    if (awaits_room(series) && !series->is_closed) /* for the seal */
        return NO_NEWS;
    return ready_if(nt_spool_is_idle(series->cut->spool) &&
                    nt_sidecar_pair_is_done(spare_sidecars(series)) &&
                    (!series->is_closed || nt_sidecar_pair_is_done(&series->sidecars)));
}

static news await_snapshot(nt_file_series *series)
{
    const nt_spool *spool = series->live->spool;

    if (!series->owed_bytes && (!nt_snapshot_is_ready(series->snapshot) ||
                                series->callbacks.owes_events(series->callbacks.owner) ||
                                series->callbacks.owes_names(series->callbacks.owner)))
        return NO_NEWS;
    if (!series->owed_bytes)
        series->owed_bytes = nt_spool_status_of(spool)->accepted;
    return ready_if(nt_spool_is_idle(spool) ||
                    nt_spool_status_of(spool)->written >= series->owed_bytes);
}

static news await_last_writes(nt_file_series *series)
{
    return ready_if(nt_spool_is_idle(series->live->spool) && !series->is_measuring &&
                    nt_sidecar_pair_is_done(&series->sidecars));
}

/* The actions. */

static void make_live(nt_file_series *series)
{
    series->live = series->created;
    nt_trace_file_open(series->live, nt_runtime_loop(series->runtime), wake, series);
    if (series->live->was_renamed)
        nt_warning(series->context->messages,
                   "another session is writing the output file; using another name");
    if (config_of(series)->rotate_time)
        nt_timer_start(series->file_time, config_of(series)->rotate_time);
    series->is_rotation_queued = false;
}

static void do_open(nt_file_series *series)
{
    make_live(series);
    series->callbacks.opened(series->callbacks.owner);
}

static void do_clear(nt_file_series *series)
{
    start_work(series, &series->context->chores, remove_stale_sidecars);
}

static void do_catch_up(nt_file_series *series)
{
    if (lacks_sidecars(series)) {
        series->is_late = true;
        series->sidecars.names = open_sidecar(series, NT_SIDECAR_NAMES);
    }
    if (series->is_late && recovers(series))
        series->sidecars.checkpoint = open_sidecar(series, NT_SIDECAR_CHECKPOINT);
}

static void do_announce(nt_file_series *series)
{
    if (!series->is_announced)
        series->callbacks.announced(series->callbacks.owner);
    series->is_announced = true;
}

static void do_create(nt_file_series *series)
{
    series->number += series->paused_at ? 2 : nt_config_rotates(config_of(series));
    nt_timer_start(series->deadline, MOST_DELAY);
    start_work(series, &series->context->chores, create_file);
}

static void do_report_failure(nt_file_series *series)
{
    series->is_rotation_queued = false;
    if (series->lacked_room) {
        series->rotation_helps = false;
        nt_file_series_pause(series);
    } else {
        series->callbacks.failed(series->callbacks.owner, &series->error);
    }
}

static void do_discard(nt_file_series *series)
{
    series->is_rotation_queued = false;
    start_work(series, &series->context->chores, discard_created);
}

static void do_cut(nt_file_series *series)
{
    series->cut = series->live;
    series->cut->ending = (nt_file_ending){
        .tally = *series->callbacks.tally(series->callbacks.owner),
        .reason = "the process gave no rundown when the file was rotated",
        .was_cut = true,
        .precedes_gap = series->paused_at != 0,
        .has_its_names =
            !series->paused_at && series->callbacks.has_all_names(series->callbacks.owner),
    };
    nt_spool_drain(series->cut->spool, config_of(series)->stop_timeout);
    make_live(series);
    if (series->paused_at)
        nt_warning(series->context->messages,
                   "the recording has a gap of %s, in which the disk was full; it goes on in %s",
                   nt_show_duration(uv_hrtime() - series->paused_at).text, series->live->path);
    series->paused_at = 0;
    series->rotation_helps = false;
    if (recovers(series))
        series->new_sidecars.names = open_sidecar(series, NT_SIDECAR_NAMES);
    if (nt_config_wants_names(config_of(series)) && !series->cut->ending.has_its_names)
        series->new_sidecars.checkpoint = open_sidecar(series, NT_SIDECAR_CHECKPOINT);
    series->checkpoint_is_spare = series->new_sidecars.checkpoint && !needs_runtimes_names(series);
    series->awaits_exit = false;
    series->cut->ending.notes = series->callbacks.cut(series->callbacks.owner);
}

static void choose_names(nt_file_series *series, bool renews)
{
    series->renews_names = renews;
    nt_sidecar_pair_input(spare_sidecars(series), NT_INPUT_STOP);
    series->cut_rundown_is_live = series->is_closed && series->new_sidecars.checkpoint &&
                                  !nt_sidecar_has_rundown(series->new_sidecars.checkpoint);
    series->cut->closing_rundown = series->cut_rundown_is_live
                                       ? nt_strdup(series->live->path)
                                       : nt_checkpoint_path(series->live->path);
}

static void do_renew_names(nt_file_series *series)
{
    choose_names(series, true);
}

static void do_keep_names(nt_file_series *series)
{
    choose_names(series, false);
    if (series->is_closed || series->said_unreachable ||
        !nt_sidecar_is_unreachable(series->new_sidecars.checkpoint))
        return;
    series->said_unreachable = true;
    nt_warning(series->context->messages,
               "%s (pid %" PRIu64 ") " NT_SOCKET_IS_GONE "; the recording goes on, and its files "
               "will be `recovered` ones, with names",
               series->identity->name, series->identity->pid);
}

/* A file whose write hangs cannot be sealed, and a worker that tried would hang too. */
static void seal_file(nt_file_series *series, const nt_trace_file *file, nt_callback *work)
{
    series->result = nt_trace_result_of(series->identity);
    if (nt_spool_status_of(file->spool)->error == UV_ETIMEDOUT)
        nt_trace_file_judge(file, config_of(series), &series->result);
    else
        start_work(series, &series->context->sealing, work);
}

static void do_seal_cut(nt_file_series *series)
{
    series->new_held = nt_sidecar_pair_held(&series->new_sidecars);
    series->live_held =
        series->cut_rundown_is_live ? nt_spool_held_file(series->live->spool) : (nt_held_file){-1};
    seal_file(series, series->cut, seal_cut_file);
}

static void report_file(nt_file_series *series, nt_trace_file *file)
{
    if (series->result.status == NT_RECOVERED && series->is_late && series->sidecars.names &&
        !nt_sidecar_has_rundown(series->sidecars.checkpoint))
        nt_warning(series->context->messages,
                   "%s may lack names: its process ended before it had listed the methods that it "
                   "already had",
                   series->result.path);
    if (nt_trace_file_is_used(file))
        series->callbacks.finished(series->callbacks.owner, series->result);
    else
        nt_trace_result_free(&series->result);
    nt_trace_file_free(file);
    nt_memory_give_back();
}

static void do_report_cut(nt_file_series *series)
{
    report_file(series, series->cut);
    series->cut = NULL;
    nt_sidecar_pair_free(spare_sidecars(series));
    if (series->checkpoint_is_spare)
        nt_sidecar_pair_free(&series->new_sidecars);
    if (!series->renews_names)
        return;
    series->sidecars = series->new_sidecars;
    series->names_lacked_room = false;
    series->new_sidecars = (nt_sidecar_pair){0};
    free(series->live->sidecar_stem);
    series->live->sidecar_stem = nt_strdup(series->live->path);
}

static void do_begin_snapshot(nt_file_series *series)
{
    series->owed_bytes = 0;
    nt_snapshot_begin(series->snapshot, series->live, series->runtime, config_of(series),
                      needs_runtimes_names(series), &series->identity->secrets, wake, series);
}

static void do_seal_snapshot(nt_file_series *series)
{
    nt_snapshot_fix_length(series->snapshot, series->owed_bytes, series->context->finals);
    start_work(series, &series->context->sealing, seal_snapshot);
}

static void do_report_snapshot(nt_file_series *series)
{
    nt_snapshot_finish(series->snapshot);
    series->snapshot = NULL;
    series->is_short = series->took_room = true;
    wake(series);
    nt_memory_give_back();
}

static void do_seal_last(nt_file_series *series)
{
    seal_file(series, series->live, seal_last_file);
}

static void do_report_last(nt_file_series *series)
{
    report_file(series, series->live);
    series->live = NULL;
}

static const struct {
    news (*await)(nt_file_series *series);
    struct {
        state next;
        void (*act)(nt_file_series *series); /* may be NULL */
    } on[NEWS_COUNT];
} machine[ENDED] = {
    /* clang-format off */
    [CREATING_FIRST]    = {await_creation,    {[READY]    = {AWAITING_HEADER, do_open},
                                               [FAILED]   = {ENDED, do_report_failure}}},
    [AWAITING_HEADER]   = {await_header,      {[READY]    = {CLEARING, do_clear},
                                               [TOO_LATE] = {WRITING}}},
    [CLEARING]          = {await_clearing,    {[READY]    = {CATCHING_UP, do_catch_up},
                                               [TOO_LATE] = {WRITING, do_announce}}},
    [CATCHING_UP]       = {await_checkpoint,  {[READY]    = {WRITING, do_announce}}},

    [WRITING]           = {await_request,     {[ROTATE]   = {CREATING_NEXT, do_create},
                                               [SNAPSHOT] = {AWAITING_SNAPSHOT, do_begin_snapshot},
                                               [FINISH]   = {DRAINING_LAST},
                                               [FALL_BACK] = {CATCHING_UP, do_catch_up}}},

    [CREATING_NEXT]     = {await_creation,    {[READY]    = {AWAITING_RUNDOWN, do_cut},
                                               [FAILED]   = {WRITING, do_report_failure},
                                               [TOO_LATE] = {WRITING, do_discard}}},
    [AWAITING_RUNDOWN]  = {await_rundown,     {[READY]    = {DRAINING_CUT, do_renew_names},
                                               [FAILED]   = {DRAINING_CUT, do_keep_names}}},
    [DRAINING_CUT]      = {await_cut_writes,  {[READY]    = {SEALING_CUT, do_seal_cut}}},
    [SEALING_CUT]       = {await_worker,      {[READY]    = {WRITING, do_report_cut}}},

    [AWAITING_SNAPSHOT] = {await_snapshot,    {[READY]    = {SEALING_SNAPSHOT, do_seal_snapshot}}},
    [SEALING_SNAPSHOT]  = {await_worker,      {[READY]    = {WRITING, do_report_snapshot}}},

    [DRAINING_LAST]     = {await_last_writes, {[READY]    = {SEALING_LAST, do_seal_last}}},
    [SEALING_LAST]      = {await_worker,      {[READY]    = {ENDED, do_report_last}}},
    /* clang-format on */
};

/* The interface. */

/* A process that is exiting grants no session either, but has its rundown instead. */
static void warn_if_nameless(nt_file_series *series)
{
    const char *failure = nt_sidecar_failure(series->sidecars.names);

    if (!failure || series->said_nameless || series->cut || series->paused_at ||
        !is_streaming(series))
        return;
    series->said_nameless = true;
    nt_warning(series->context->messages, "%s will lack names if its process is killed: %s",
               series->live->path, failure);
}

static void warn_if_altered(nt_file_series *series)
{
    if (series->said_altered || !nt_spool_status_of(series->live->spool)->is_altered)
        return;
    series->said_altered = true;
    nt_warning(series->context->messages,
               "another program has emptied or changed %s, so nothing more can be added to it",
               series->live->path);
}

void nt_file_series_advance(nt_file_series *series)
{
    news input;

    if (series->live) {
        mind_disk(series);
        warn_if_nameless(series);
        warn_if_altered(series);
        rotate_if_due(series);
    }
    while (series->state != ENDED && (input = machine[series->state].await(series)) != NO_NEWS) {
        void (*act)(nt_file_series *) = machine[series->state].on[input].act;

        series->state = machine[series->state].on[input].next;
        if (act)
            act(series);
    }
}

nt_file_series *nt_file_series_new(nt_series_context *context, nt_runtime *runtime,
                                   const nt_identity *identity, const nt_process_names *names,
                                   const nt_series_callbacks *callbacks)
{
    nt_file_series *series = nt_alloc(1, sizeof(*series));

    *series = (nt_file_series){context, *callbacks, runtime, identity, names};
    if (identity->is_local)
        series->root = nt_process_root_hold((uv_pid_t)identity->pid);
    nt_list_init(&series->requests);
    series->deadline = nt_timer_new(nt_runtime_loop(runtime), wake, series);
    series->file_time = nt_timer_new(nt_runtime_loop(runtime), wake, series);
    series->next_measure = nt_timer_new(nt_runtime_loop(runtime), wake, series);
    do_create(series);
    return series;
}

void nt_file_series_free(nt_file_series *series)
{
    nt_sidecar_pair_free(&series->sidecars);
    nt_process_root_release(&series->root);
    nt_timer_free(series->deadline);
    nt_timer_free(series->file_time);
    nt_timer_free(series->next_measure);
    free(series);
}

bool nt_file_series_has_ended(const nt_file_series *series)
{
    return series->state == ENDED;
}

const nt_trace_file *nt_file_series_live(const nt_file_series *series)
{
    return series->live;
}

void nt_file_series_follow_names(nt_file_series *series, bool is_late)
{
    series->is_late = is_late;
    if (recovers(series))
        series->sidecars.names = open_sidecar(series, NT_SIDECAR_NAMES);
}

bool nt_file_series_is_paused(const nt_file_series *series)
{
    return series->paused_at != 0;
}

void nt_file_series_write(nt_file_series *series, const void *bytes, size_t length)
{
    nt_spool_write(series->live->spool, bytes, length);
    rotate_if_due(series);
}

bool nt_file_series_is_full(const nt_file_series *series)
{
    bool is_about_to_cut =
        (series->state == WRITING && series->is_rotation_queued && !series->is_working) ||
        (series->state == CREATING_NEXT && nt_timer_is_running(series->deadline));

    return !series->paused_at && (is_about_to_cut || nt_spool_is_full(series->live->spool));
}

void nt_file_series_snapshot(nt_file_series *series, nt_snapshot *snapshot)
{
    add_request(series, SNAPSHOT, snapshot);
}

void nt_file_series_close(nt_file_series *series, const nt_file_ending *ending)
{
    series->is_closed = true;
    series->live->ending = *ending;
    nt_spool_drain(series->live->spool, config_of(series)->stop_timeout);
    nt_sidecar_pair_input(&series->sidecars, NT_INPUT_STOP);
    nt_sidecar_pair_input(&series->new_sidecars, NT_INPUT_STOP);
    add_request(series, FINISH, NULL);
}

void nt_file_series_give_up(nt_file_series *series, bool also_disk)
{
    nt_sidecar_pair_input(&series->sidecars, NT_INPUT_GIVE_UP);
    nt_sidecar_pair_input(&series->new_sidecars, NT_INPUT_GIVE_UP);
    if (series->snapshot)
        nt_snapshot_give_up(series->snapshot);
    if (also_disk && series->live && !series->is_working)
        nt_spool_drain(series->live->spool, 0);
}
