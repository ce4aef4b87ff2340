#include "ntrace/ipc/discover.h"

#include <string.h>

#include "ntrace/dotnet/tables.h"
#include "ntrace/os/file.h"
#include "ntrace/os/process_usage.h"
#include "ntrace/os/secrets.h"
#include "ntrace/os/self.h"

enum {
    LONGEST_NAME = 80
};

/* Takes ownership of `name`, and returns one that suits any file system, and a path in a CI log. */
static char *tidied(char *name)
{
    nt_buf tidy = {0};

    nt_buf_add_valid_utf8(&tidy, name, NT_MIN(strlen(name), LONGEST_NAME));
    for (size_t i = 0; i < tidy.length; i++)
        if ((unsigned char)tidy.data[i] < ' ' || strchr("/\\:*?\"<>|\x7f", tidy.data[i]) ||
            strncmp(tidy.data + i, "##", 2) == 0)
            tidy.data[i] = '_';
    if (!tidy.length)
        nt_buf_puts(&tidy, "trace");
    free(name);
    return nt_buf_detach(&tidy);
}

/*
 * In `dotnet [exec] [--option VALUE]... APP.dll` that assembly, and in `dotnet build` the SDK's
 * command. For any other command line, the program.
 */
static size_t find_entry(const nt_strings *arguments)
{
    char *program = nt_program_stem(arguments->count ? arguments->items[0] : "");
    bool is_host = nt_same_word(program, "dotnet");

    free(program);
    for (size_t i = 1; i < arguments->count && is_host; i++) {
        const char *argument = arguments->items[i];

        if (nt_skip_prefix(argument, "--"))
            i++;
        else if (argument[0] != '-' && strcmp(argument, "exec") != 0)
            return i;
    }
    return 0;
}

static const char *entry_of(const nt_strings *arguments)
{
    return arguments->count ? arguments->items[find_entry(arguments)] : "";
}

static bool is_sdk_verb(const nt_strings *arguments)
{
    return find_entry(arguments) && !nt_is_program_path(entry_of(arguments));
}

char *nt_entry_name(const nt_strings *arguments)
{
    char *entry = nt_masked(&(nt_secrets){0}, entry_of(arguments));
    char *name = is_sdk_verb(arguments) ? nt_format("dotnet-%s", entry) : nt_program_stem(entry);

    free(entry);
    return tidied(name);
}

#define RUNTIME_CONFIG ".runtimeconfig.json"

/* vstest starts its host with the runtime configuration of the test project. NULL for others. */
static const char *test_project_of(const nt_strings *arguments)
{
    char *entry = nt_entry_name(arguments);
    bool is_test_host = nt_is_test_host(entry);

    free(entry);
    for (size_t i = 1; i < arguments->count && is_test_host; i++)
        if (nt_has_suffix(arguments->items[i], RUNTIME_CONFIG))
            return arguments->items[i];
    return NULL;
}

char *nt_project_name(const nt_strings *arguments)
{
    const char *project = test_project_of(arguments), *name = project ? nt_path_name(project) : "";

    return project ? tidied(nt_strndup(name, strlen(name) - strlen(RUNTIME_CONFIG)))
                   : nt_entry_name(arguments);
}

char *nt_project_folder(uv_pid_t pid, const nt_strings *arguments)
{
    const char *given = test_project_of(arguments);
    char *path, *current, *folder;

    if (!given && find_entry(arguments))
        given = entry_of(arguments);
    current = given && !nt_path_is_absolute(given) ? nt_process_folder(pid) : NULL;
    path = !given    ? nt_process_executable(pid)
           : current ? nt_path_join(current, given)
                     : nt_strdup(given);
    folder = path ? nt_path_folder(path) : NULL;
    free(current);
    free(path);
    return folder;
}

/* An SDK lies in a folder such as sdk/10.0.100. */
static bool lies_in_sdk(const char *path)
{
    for (const char *at = path; (at = strstr(at, "sdk")) != NULL; at++)
        if (at > path && nt_is_separator(at[-1]) && nt_is_separator(at[3]) && at[4] >= '0' &&
            at[4] <= '9')
            return true;
    return false;
}

bool nt_is_sdk_command(const nt_strings *arguments)
{
    return is_sdk_verb(arguments) ||
           (lies_in_sdk(entry_of(arguments)) && !test_project_of(arguments));
}

bool nt_is_test_host_command(const nt_strings *arguments)
{
    for (size_t i = 1; i < arguments->count; i++)
        if (strcmp(arguments->items[i], "--dotnet-test-pipe") == 0)
            return true;
    return test_project_of(arguments) != NULL;
}

bool nt_identify_process(uv_pid_t pid, nt_identity *identity)
{
    nt_strings arguments = {0};
    nt_buf command = {0};
    bool found = nt_process_arguments(pid, &arguments) == 0;

    if (found) {
        nt_buf_add_words(&command, &arguments);
        *identity = (nt_identity){(uint64_t)pid,
                                  true,
                                  nt_entry_name(&arguments),
                                  .is_sdk = nt_is_sdk_command(&arguments),
                                  .is_test_host = nt_is_test_host_command(&arguments),
                                  .unmasked = nt_buf_detach(&command),
                                  .secrets = nt_process_secrets(pid, &arguments)};
        identity->command = nt_masked(&identity->secrets, identity->unmasked);
    }
    nt_strings_free(&arguments);
    return found;
}

void nt_identify_runtime(const nt_runtime_info *info, nt_identity *identity)
{
    const char *command = info->command_line ? info->command_line : "";
    bool has_assembly = info->assembly && *info->assembly;
    nt_strings arguments = {0};

    nt_strings_split(&arguments, command, ' ');
    *identity = (nt_identity){info->pid, .unmasked = nt_strdup(command)};
    identity->name = has_assembly ? tidied(nt_strdup(info->assembly)) : nt_entry_name(&arguments);
    nt_secrets_add_all(&identity->secrets, nt_own_secrets());
    identity->command = nt_masked(&identity->secrets, command);
    nt_strings_free(&arguments);
}

nt_identity nt_identity_copy(const nt_identity *identity)
{
    nt_identity copy = *identity;

    copy.name = nt_strdup(identity->name);
    copy.command = nt_strdup(identity->command);
    copy.unmasked = nt_strdup(identity->unmasked);
    copy.secrets = (nt_secrets){0};
    nt_secrets_add_all(&copy.secrets, &identity->secrets);
    return copy;
}

void nt_identity_free(nt_identity *identity)
{
    free(identity->name);
    free(identity->command);
    free(identity->unmasked);
    nt_secrets_free(&identity->secrets);
    *identity = (nt_identity){0};
}

static bool can_be_attached_to(uv_pid_t pid)
{
    char *address = NULL;
    bool listens = nt_process_find_runtime(pid, &address) == 0;

    free(address);
    return listens;
}

bool nt_runs_dotnet(uv_pid_t pid)
{
    return can_be_attached_to(pid) || nt_process_has_dotnet(pid);
}

size_t nt_list_runtimes(nt_identity **identities)
{
    uv_pid_t *pids;
    size_t candidates = nt_process_list(&pids), count = 0;

    *identities = nt_alloc(candidates, sizeof(**identities));
    for (size_t i = 0; i < candidates; i++)
        if (can_be_attached_to(pids[i]))
            count += nt_identify_process(pids[i], &(*identities)[count]);
    free(pids);
    return count;
}

const char *nt_diagnostics_switch(uv_pid_t pid)
{
    static const char *const names[] = {
        "DOTNET_EnableDiagnostics",
        "DOTNET_EnableDiagnostics_IPC",
        "COMPlus_EnableDiagnostics",
        "COMPlus_EnableDiagnostics_IPC",
    };

    for (size_t i = 0; i < NT_COUNT(names); i++) {
        char *value = pid ? nt_process_getenv(pid, names[i]) : nt_getenv(names[i]);
        bool is_off = value && strcmp(value, "0") == 0;

        free(value);
        if (is_off)
            return names[i];
    }
    return NULL;
}

static nt_search explain_absence(uv_pid_t pid, nt_error *error)
{
    const char *variable = nt_diagnostics_switch(pid);

    if (variable) {
        nt_fail(error, NT_E_NO_SESSION,
                "process %d has diagnostics turned off by %s=0; restart it without that", (int)pid,
                variable);
        return NT_UNREACHABLE;
    }
    if (nt_process_has_dotnet(pid)) {
        nt_fail(error, NT_E_NO_SESSION,
                "process %d runs .NET but has no diagnostic socket: the socket was deleted, or its "
                "TMPDIR is missing, read-only or too long; restart it, or launch it under ntrace",
                (int)pid);
        return NT_STARTING;
    }
    nt_fail(error, NT_E_NO_SESSION,
            "process %d is not a .NET process (3.1 or later); `ntrace ps` lists those", (int)pid);
    return NT_NOT_YET;
}

nt_search nt_find_by_pid(uv_pid_t pid, char **address, nt_error *error)
{
    switch (nt_process_find_runtime(pid, address)) {
    case 0:
        return NT_FOUND;
    case UV_ESRCH:
        nt_fail(error, NT_E_NO_SESSION, "there is no process %d; `ntrace ps` lists .NET processes",
                (int)pid);
        return NT_UNREACHABLE;
    case UV_EACCES:
        nt_fail(error, NT_E_NO_SESSION,
                "permission denied for process %d; run ntrace as the user who owns it", (int)pid);
        return NT_UNREACHABLE;
    default:
        return explain_absence(pid, error);
    }
}

bool nt_find_router(uv_pid_t pid, char **address)
{
    nt_identity identity = {0};
    bool is_router =
        nt_identify_process(pid, &identity) && nt_same_word(identity.name, "dotnet-dsrouter");

    nt_identity_free(&identity);
    return is_router && nt_process_find_router(pid, address) == 0;
}

/* Its entry assembly's name if that or its program is `name`, which the caller frees; else NULL. */
static char *entry_if_named(uv_pid_t pid, const char *name)
{
    nt_strings arguments = {0};
    char *entry = nt_process_arguments(pid, &arguments) ? NULL : nt_entry_name(&arguments);
    char *executable = nt_process_executable(pid);
    char *program = nt_program_stem(executable ? executable : "");
    char *tidy = tidied(nt_strdup(name));

    if (entry && !nt_same_word(entry, tidy) && !nt_same_word(program, name)) {
        free(entry);
        entry = NULL;
    }
    nt_strings_free(&arguments);
    free(executable);
    free(program);
    free(tidy);
    return entry;
}

static nt_search find_by_name(const char *name, bool (*qualifies)(uv_pid_t pid), uv_pid_t *pid,
                              nt_error *error)
{
    char *trimmed = nt_trimmed(name, strlen(name)), *stem = nt_program_stem(trimmed);
    uv_pid_t *all;
    size_t count = nt_process_list(&all), matches = 0;
    nt_buf list = {0};

    for (size_t i = 0; i < count; i++) {
        char *entry = entry_if_named(all[i], stem);

        if (entry && qualifies(all[i])) {
            *pid = all[i];
            nt_buf_printf(&list, "%s%d (%s)", matches++ ? ", " : "", (int)*pid, entry);
        }
        free(entry);
    }
    if (!matches)
        nt_fail(error, NT_E_NO_SESSION, "no .NET process is named '%s'; `ntrace ps` lists them",
                name);
    else if (matches > 1)
        nt_fail(error, NT_E_NO_SESSION, "%zu .NET processes are named '%s'; choose one with -p: %s",
                matches, name, list.data);
    nt_buf_free(&list);
    free(all);
    free(stem);
    free(trimmed);
    if (matches > 1)
        return NT_UNREACHABLE;
    return matches ? NT_FOUND : NT_NOT_YET;
}

nt_search nt_find_by_name(const char *name, uv_pid_t *pid, nt_error *error)
{
    return find_by_name(name, can_be_attached_to, pid, error);
}

nt_search nt_find_any_by_name(const char *name, uv_pid_t *pid, nt_error *error)
{
    return find_by_name(name, nt_runs_dotnet, pid, error);
}
