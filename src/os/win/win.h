/* What the files of this folder share. An int result is 0 or a libuv error. */
#ifndef NT_OS_WIN_H
#define NT_OS_WIN_H

#include "../native.h"
#include "ntrace/base/text.h"
#include "ntrace/os/timer.h"

#define NT_SHARE_ALL (FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE)

/* wide.c. The caller frees the strings. */
wchar_t *nt_widen(const char *text);
char *nt_narrow(const wchar_t *text);
int nt_last_error(void); /* never 0 */

/* Appends the words of a command line, the program first. */
void nt_split_command_line(const wchar_t *line, nt_strings *words);

/* process.c. A FILETIME counts in steps of 100 ns, from 1601. Each gives 0 if it cannot tell. */
uint64_t nt_steps(FILETIME time);
uv_pid_t nt_parent_of(HANDLE process);   /* whose id may be another's by now */
uint64_t nt_birth_of(HANDLE process);    /* in steps */
uint64_t nt_cpu_time_of(HANDLE process); /* in nanoseconds */

/* members.c: a suspended command, and all that will descend from it. */
#define NT_JOB_VARIABLE "NTRACE_JOB" /* the command has `mark` in it, and no other process */
typedef struct nt_members nt_members;
nt_members *nt_members_new(HANDLE command, const char *mark);
size_t nt_members_list(nt_members *members, uv_pid_t **pids); /* as nt_job_list() */
uint64_t nt_members_cpu_time(const nt_members *members);      /* in nanoseconds */
void nt_members_terminate(nt_members *members, UINT code);
void nt_members_free(nt_members *members); /* leaves the processes alone */

/* helper.c */

/* Is nt_helper_start(). If `is_apart`, the helper gets a hidden console with our code pages. */
uv_file nt_helper_start_for_job(const char *command, const nt_strings *arguments, bool is_apart);
bool nt_helper_has_own_console(void); /* whether this process was started apart */
const char *nt_typed_line(void);      /* the command line of whoever started it, or else its own */

/* path.c: nt_native_path(), widened. The caller frees it. */
wchar_t *nt_widen_path(const char *path);

/* threads.c */
bool nt_is_suspended(HANDLE thread);

/* memory.c */
HANDLE nt_open_to_read(uv_pid_t pid); /* a process; NULL on failure */

static inline void *nt_far_pointer(uint64_t address)
{
    return (void *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr) */
}

/* One that not every Windows has, from a library that is loaded; or NULL. */
typedef void nt_any_function(void);

static inline nt_any_function *nt_system_function(const wchar_t *library, const char *name)
{
    return (nt_any_function *)GetProcAddress(GetModuleHandleW(library), name);
}

/* descriptors.c: of another process's; NULL on failure. The caller closes it. */
HANDLE nt_copy_handle(uv_pid_t pid, uint64_t number);

/* owner.c */

/* Makes an object this user's alone. LocalFree() releases the descriptor in `attributes`. */
int nt_owner_only(SECURITY_ATTRIBUTES *attributes, bool is_folder);
bool nt_is_own_object(HANDLE object); /* which was opened with READ_CONTROL */
bool nt_is_own_process(DWORD pid);

/* wait.c: calls back once, on the loop, when `object` is signalled. It stays the caller's. */
typedef struct nt_object_wait nt_object_wait;
nt_object_wait *nt_wait_start(uv_loop_t *loop, HANDLE object, nt_callback *signalled, void *owner);
void nt_wait_free(nt_object_wait *wait); /* takes NULL */

/* command.c */

/* Appends a space if needed, and `word` quoted so that a C runtime reads it back. */
void nt_add_argument(nt_buf *line, const char *word);

/*
 * Finds the program as cmd.exe would, and gives what CreateProcess needs to run `words`, a batch
 * file too. If the line `typed`, which may be NULL, has just those words after a `--`, they stay as
 * they are there. The caller frees `program`. Errors are those of nt_job_start().
 */
int nt_make_command(const nt_strings *words, const char *typed, char **program, nt_buf *line);

/* spawn.c */
typedef struct {
    const char *program;
    const char *line;
    DWORD flags;
    HANDLE standard[3]; /* borrowed, and need not be inheritable */
    HANDLE extra;       /* an inheritable handle that keeps its value, or NULL */
} nt_spawn_options;

/* The child inherits those handles and no others. The caller closes the two in `child`. */
int nt_spawn(const nt_spawn_options *options, PROCESS_INFORMATION *child);
void nt_remember_error_mode(void); /* for children to inherit; call it before any of libuv */
HANDLE nt_standard_handle(uv_file descriptor);
bool nt_has_console(void);

/* pipe.c */
int nt_pipe_pair(HANDLE *server, HANDLE *client); /* connected, for overlapped use */
bool nt_pipe_exists(const char *address);         /* found without connecting */
uv_file nt_own_handle(HANDLE handle);             /* a descriptor that owns it, or a libuv error */

/* signals.c. Two kinds of Ctrl-C have missed the job, even if that shares our console. */
#define NT_SIGNAL_OF(event) ((event) + 1) /* the number that os/signals.h gives it */
enum {
    NT_SIGNAL_OF_KEY = NT_SIGNAL_OF(CTRL_CLOSE_EVENT) + 1,
    NT_SIGNAL_OF_KILL /* an event while the key makes none, as from Git Bash's `kill -INT` */
};
void nt_catch_console_events(void); /* from now on none of them ends this process */
bool nt_raise_console_event(DWORD event, DWORD group); /* which this process takes no notice of */
void nt_note_ctrl_c_is_key(bool is_key);
void nt_report_ctrl_c(void); /* that was read as a key */

/* input.c: while this is on, and until it is pressed, Ctrl-C is a key to nt_input_read_byte(). */
void nt_hold_ctrl_c(bool holds);

#endif
