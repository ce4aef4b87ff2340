/*
 * The life of one process's series of files, as a pure function of state and input. A series does
 * one thing at a time, so no file is ever read by one task while another seals or deletes it.
 */
#ifndef NT_RECORD_SERIES_MACHINE_H
#define NT_RECORD_SERIES_MACHINE_H

/* Each state waits for one thing. */
typedef enum {
    NT_SERIES_CREATING_FIRST,    /* a worker creates the first file */
    NT_SERIES_AWAITING_HEADER,   /* the runtime has sent nothing yet */
    NT_SERIES_CLEARING,          /* a worker deletes an earlier run's sidecars */
    NT_SERIES_CATCHING_UP,       /* a checkpoint lists the methods from before the recording */
    NT_SERIES_WRITING,           /* only here does it take up a request */
    NT_SERIES_CREATING_NEXT,     /* rotation: a worker creates the next file */
    NT_SERIES_AWAITING_RUNDOWN,  /* the stream is cut, and the next file's checkpoint is coming */
    NT_SERIES_DRAINING_CUT,      /* the last writes to the file that was cut, and to its sidecars */
    NT_SERIES_SEALING_CUT,       /* that file is in the sealing queue */
    NT_SERIES_AWAITING_SNAPSHOT, /* snapshot: its checkpoint and the latest events are coming */
    NT_SERIES_SEALING_SNAPSHOT,  /* the copy is in the sealing queue */
    NT_SERIES_DRAINING_LAST,     /* the stream has ended, and the last writes are under way */
    NT_SERIES_SEALING_LAST,      /* the last file is in the sealing queue */
    NT_SERIES_ENDED,
    NT_SERIES_STATE_COUNT
} nt_series_state;

typedef enum {
    NT_SERIES_NO_NEWS,
    NT_SERIES_READY,    /* what the state waits for has happened */
    NT_SERIES_FAILED,   /* it never will */
    NT_SERIES_TOO_LATE, /* the stream is ending, so it no longer matters */
    NT_SERIES_ROTATE,   /* the three requests */
    NT_SERIES_SNAPSHOT,
    NT_SERIES_FINISH,
    NT_SERIES_INPUT_COUNT
} nt_series_input;

typedef enum {
    NT_SERIES_DO_NOTHING,
    NT_SERIES_DO_OPEN, /* the first file; the stream may start */
    NT_SERIES_DO_CLEAR,
    NT_SERIES_DO_CATCH_UP,
    NT_SERIES_DO_ANNOUNCE,
    NT_SERIES_DO_CREATE,
    NT_SERIES_DO_REPORT_FAILURE, /* to create a file */
    NT_SERIES_DO_DISCARD,        /* a file that was created in vain */
    NT_SERIES_DO_CUT,
    NT_SERIES_DO_RENEW_NAMES, /* the new sidecars replace the old */
    NT_SERIES_DO_KEEP_NAMES,  /* the old sidecars serve the new file too */
    NT_SERIES_DO_SEAL_CUT,
    NT_SERIES_DO_REPORT_CUT,
    NT_SERIES_DO_BEGIN_SNAPSHOT,
    NT_SERIES_DO_SEAL_SNAPSHOT,
    NT_SERIES_DO_REPORT_SNAPSHOT,
    NT_SERIES_DO_SEAL_LAST,
    NT_SERIES_DO_REPORT_LAST,
    NT_SERIES_ACTION_COUNT
} nt_series_action;

typedef struct {
    nt_series_state state;
    nt_series_action action;
} nt_series_step;

nt_series_step nt_series_machine_step(nt_series_state state, nt_series_input input);

#endif
