#include "ntrace/profile/process_log.h"

#include <string.h>

#include "ntrace/dotnet/tables.h"

/* An ending is later news than anything seen before. */
static bool knows_more(const nt_job_process *news, const nt_job_process *known)
{
    bool has_code = news->ending > NT_ENDING_UNKNOWN, had_code = known->ending > NT_ENDING_UNKNOWN;

    if (has_code != had_code)
        return has_code;
    if (!news->ending != !known->ending)
        return news->ending;
    return news->end_time >= known->end_time;
}

void nt_process_log_add(nt_process_log *log, const nt_job_process *news)
{
    uint64_t key[] = {news->pid, news->start_time};
    uint32_t number = nt_pool_find(&log->keys, key, sizeof(key)), flags = news->flags;
    nt_job_process *known;

    if (number == NT_NOT_INTERNED && log->count == NT_MAX_PROCESSES)
        return;
    if (number == NT_NOT_INTERNED) {
        number = nt_intern(&log->keys, key, sizeof(key));
        NT_APPEND(log->items, log->count, log->capacity, (nt_job_process){0});
    }
    known = &log->items[number];
    flags |= known->flags;
    if (knows_more(news, known)) {
        nt_job_process_free(known);
        *known = *news;
        known->name = nt_strdup(news->name);
        known->command = nt_strdup(news->command);
    }
    known->flags = flags;
}

const nt_job_process *nt_process_log_own(const nt_process_log *log)
{
    for (size_t i = 0; i < log->count; i++)
        if (log->items[i].flags & NT_PROCESS_IS_TRACED_HERE)
            return &log->items[i];
    return NULL;
}

void nt_process_log_free(nt_process_log *log)
{
    for (size_t i = 0; i < log->count; i++)
        nt_job_process_free(&log->items[i]);
    free(log->items);
    nt_pool_free(&log->keys);
}

/* A word of a command line may have quotes around it or within it. The caller frees the result. */
static char *unquoted(const char *word)
{
    for (const char *at = word; *at; at++)
        if (*at == '"' && at[1])
            word = at + 1;
    return nt_strndup(word, strcspn(word, "\""));
}

/* Returns the first word that ends so, without its quotes, or NULL. The caller frees it. */
static char *word_ending_in(const nt_strings *words, const char *suffix)
{
    for (size_t i = 0; i < words->count; i++) {
        char *word = unquoted(words->items[i]);

        if (nt_has_suffix(word, suffix))
            return word;
        free(word);
    }
    return NULL;
}

/* A test host is given its project's configuration, and lies in that project's `bin` folder. */
static char *project_of_test_host(const nt_strings *words, char *host)
{
    static const char suffix[] = ".runtimeconfig.json";
    char *configuration = word_ending_in(words, suffix), *name = NULL, *bin = NULL;

    if (configuration) {
        configuration[strlen(configuration) - strlen(suffix)] = '\0';
        name = nt_program_stem(configuration);
        free(configuration);
        return name;
    }
    for (char *at = host; (at = strstr(at, "bin")); at++)
        if (at > host && strchr("/\\", at[-1]) && strspn(at + strlen("bin"), "/\\"))
            bin = at;
    if (bin)
        bin[-1] = '\0';
    return bin ? nt_program_stem(host) : NULL;
}

char *nt_name_of_command(const char *command)
{
    nt_strings words = {0};
    char *program, *name, *project = NULL;

    nt_strings_split(&words, command, ' ');
    if (!words.count)
        return NULL;
    program = word_ending_in(&words, ".dll");
    if (!program)
        program = unquoted(words.items[0]);
    name = nt_program_stem(program);
    if (nt_is_test_host(name))
        project = project_of_test_host(&words, program);
    if (project) {
        free(name);
        name = project;
    }
    free(program);
    nt_strings_free(&words);
    return name;
}
