/* `ntrace collect`: its settings, which the front and the recorder each parse for themselves. */
#ifndef NT_CLI_COLLECT_H
#define NT_CLI_COLLECT_H

#include "ntrace/cli/command.h"
#include "ntrace/record/config.h"

/* In the order of the words that --preset takes. */
enum {
    NT_PRESET_CI = 1,
    NT_PRESET_SERVICE
};

/* Options that need no working out land in `config` directly. */
typedef struct {
    nt_record_config config;
    const char *port;
    bool allow_remote;
    nt_provider_choice choice;
    uint64_t buffer_mb;
    const char *buffering;
    nt_switch rundown, resume;
    const char *mark_signal;
    nt_strings stop_on, snapshot_on, dump_on, ignore_requests;
    const char *stop_file, *payload_filter;
    nt_event_pattern stopping_event;
    const char *sample_interval, *cpu_interval;
    int preset;
    bool on_demand;
    bool show_child_io, stop_on_newline, no_stdin;
    bool watches_stdin; /* worked out */
} nt_collect_settings;

extern const nt_option nt_collect_options[];
extern const nt_collect_settings nt_collect_defaults;
const char *nt_collect_preset(const void *settings); /* for nt_command */

/* Checks the settings and completes their `config`. Call nt_collect_release() either way. */
int nt_collect_plan(nt_collect_settings *settings, const nt_strings *command, nt_error *error);
void nt_collect_release(nt_collect_settings *settings);

/* The front: starts the recorder with `arguments`, follows it, and returns the exit code. */
int nt_front(const nt_collect_settings *settings, const nt_strings *arguments);

#endif
