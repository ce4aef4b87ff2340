/*
 * The stop controller: the life of one EventPipe session, as a pure function of state and input.
 * Every rule about when a runtime may be told to stop is in its table.
 */
#ifndef NT_RECORD_CONTROLLER_H
#define NT_RECORD_CONTROLLER_H

typedef enum {
    NT_STATE_CONNECTING, /* the request for the session is unanswered */
    NT_STATE_CANCELLING, /* likewise, and a stop is wanted */
    NT_STATE_SUSPENDED,  /* accepted, but no byte has come, so the runtime may not be running */
    NT_STATE_WAKING,     /* likewise, and a stop is wanted */
    NT_STATE_STREAMING,
    NT_STATE_STOPPING, /* the stop has been sent */
    NT_STATE_CUT_OFF,  /* it could not be delivered, though the stream may yet end by itself */
    NT_STATE_CLOSED,
    NT_STATE_COUNT
} nt_state;

/* The reply to a stop is no input: it comes after the stream's end, or not at all. */
typedef enum {
    NT_INPUT_ACCEPTED,
    NT_INPUT_REFUSED,
    NT_INPUT_BYTES,    /* not those that a runtime may send while it is suspended */
    NT_INPUT_PROGRESS, /* rundown, or backlog from before the stop */
    NT_INPUT_STOP,
    NT_INPUT_STREAM_END,
    NT_INPUT_DEADLINE,
    NT_INPUT_GIVE_UP,
    NT_INPUT_UNREACHABLE, /* the stop found no socket to go through */
    NT_INPUT_COUNT
} nt_input;

/* Actions, to be done in this order. None stops the reading: a runtime that cannot write hangs. */
enum {
    NT_DO_READ = 1 << 0,
    NT_DO_SEND_STOP = 1 << 1,
    NT_DO_WAIT_BRIEFLY = 1 << 2, /* these three replace the deadline */
    NT_DO_WAIT_FOR_PROGRESS = 1 << 3,
    NT_DO_WAIT_FOR_EVER = 1 << 4,
    NT_DO_CLOSE = 1 << 5 /* also withdraws an unsent stop, whose id may soon be another's */
};

typedef struct {
    nt_state state;
    unsigned actions;
} nt_session_transition;

nt_session_transition nt_controller_step(nt_state state, nt_input input);

#endif
