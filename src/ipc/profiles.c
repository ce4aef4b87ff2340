/* Profiles and --clrevents, which combine with --providers as in dotnet-trace; and --with. */
#include "ntrace/ipc/providers.h"

#include <string.h>

#include "ntrace/nettrace/notes.h"

#define DEFAULT_PROFILES "dotnet-common,dotnet-sampled-thread-time"

/* For a mask of 0, .NET 6 and older leave out the numbered events of an EventSource. */
#define ALL_KEYWORDS UINT64_MAX

#define SQL_CLIENT "SqlClientDiagnosticListener/System.Data.SqlClient."
#define EF_CORE "Microsoft.EntityFrameworkCore/Microsoft.EntityFrameworkCore.Database.Command."
#define COMMAND_FIELDS                                                             \
    "Command.Connection.ServerVersion;Command.CommandTimeout;Command.CommandType;" \
    "Command.Connection.ConnectionString;Command.Connection.Database;"             \
    "Command.Connection.DataSource;Command.Connection.PacketSize"
#define DATABASE_FILTER                                                                 \
    "FilterAndPayloadSpecs=\"" SQL_CLIENT "WriteCommandBefore@Activity1Start:-Command;" \
    "Command.CommandText;ConnectionId;Operation;" COMMAND_FIELDS "\r\n" SQL_CLIENT      \
    "WriteCommandAfter@Activity1Stop:\r\n" EF_CORE "CommandExecuting@Activity2Start:"   \
    "-Command.CommandText;Command;ConnectionId;IsAsync;Command.Connection."             \
    "ClientConnectionId;" COMMAND_FIELDS "\r\n" EF_CORE "CommandExecuted@Activity2Stop:\""

const nt_provider_profile nt_provider_profiles[] = {
    {"dotnet-common",
     "GC, loading, JIT, exceptions and threading, at little cost (a default)",
     {{NT_RUNTIME_PROVIDER, 0x100003801D, 4}},
     NT_USUAL_RUNDOWN},
    {"dotnet-sampled-thread-time",
     "Every thread's stack, running or waiting, up to 1,000 times a second (a default)",
     {{NT_SAMPLE_PROVIDER, 0xF00000000000, 4}},
     NT_USUAL_RUNDOWN},
    {"cpu-sampling",
     "Stack samples with the runtime events that older dotnet-trace releases chose",
     {{NT_SAMPLE_PROVIDER, 0xF00000000000, 4}, {NT_RUNTIME_PROVIDER, 0x14C14FCCBD, 4}},
     NT_USUAL_RUNDOWN},
    {"gc-verbose",
     "Collections, and samples of allocations",
     {{NT_RUNTIME_PROVIDER, 0x8003, 5}},
     NT_USUAL_RUNDOWN},
    {"gc-collect",
     "Collections only, at the least cost, with no method names",
     {{NT_RUNTIME_PROVIDER, 0x1, 4}, {NT_RUNTIME_PROVIDER "Private", 0x1, 4}},
     NT_KEYWORD_GC},
    {"database",
     "ADO.NET and Entity Framework commands, with their SQL as it is, and passwords masked",
     {{NT_TASK_PROVIDER, 0x80, 4}, {NT_DIAGNOSTIC_PROVIDER, 0x3, 5, DATABASE_FILTER}},
     NT_USUAL_RUNDOWN},
    {NULL},
};

const nt_provider_profile nt_provider_additions[] = {
    /* The second keyword has .NET 10 and later sample at random. Older runtimes ignore it. */
    {"alloc",
     "A sample of allocations, with its type and stack, for each 100 KB",
     {{NT_RUNTIME_PROVIDER, NT_KEYWORD_GC | 0x80000000000, 5}},
     NT_USUAL_RUNDOWN},
    {"gc", "Each collection and its pause", {{NT_RUNTIME_PROVIDER, NT_KEYWORD_GC, 4}}},
    {"exceptions",
     "Each exception that is thrown",
     {{NT_RUNTIME_PROVIDER, NT_KEYWORD_EXCEPTION, 4}},
     NT_USUAL_RUNDOWN},
    {"locks",
     "Each wait for a lock that another thread holds",
     {{NT_RUNTIME_PROVIDER, NT_KEYWORD_CONTENTION, 4}},
     NT_USUAL_RUNDOWN},
    {"awaits",
     "Each await that has to wait, and its end; costly in a busy service",
     {{NT_TASK_PROVIDER, 0x2, 5}},
     NT_USUAL_RUNDOWN},
    {"counters",
     "The runtime's counters, such as heap size and queue length, once a second",
     {{"System.Runtime", 0, 4, "EventCounterIntervalSec=1"}}},
    {"slow-counters",
     "The same every 5 seconds, which costs an idle process much less",
     {{"System.Runtime", 0, 4, "EventCounterIntervalSec=5"}}},
    {"tests", "The start and end of each xUnit test", {{NT_XUNIT_PROVIDER, ALL_KEYWORDS, 5}}},
    /* Keyword 0x80 gives all the events of one request the same activity id. */
    {"requests",
     "Each ASP.NET Core request: its method, path and awaits, but no query string or header",
     {{NT_HOSTING_PROVIDER, ALL_KEYWORDS, 4},
      {NT_TASK_PROVIDER, 0x82, 5},
      {NT_RUNTIME_PROVIDER, NT_KEYWORD_GC | NT_KEYWORD_CONTENTION, 4},
      {NT_DIAGNOSTIC_PROVIDER, 0x2, 4, NT_DIAGNOSTIC_FILTER(NT_REQUEST_NOTES)}},
     NT_USUAL_RUNDOWN},
    {"calls",
     "Each HTTP call and database command, under its request, without its values; costly",
     {{NT_HOSTING_PROVIDER, ALL_KEYWORDS, 4},
      {NT_TASK_PROVIDER, NT_KEYWORD_ACTIVITY_IDS, 4},
      {NT_NPGSQL_PROVIDER, ALL_KEYWORDS, 4},
      {NT_DIAGNOSTIC_PROVIDER, 0x2, 4,
       NT_DIAGNOSTIC_FILTER(NT_REQUEST_NOTES "\r\n" NT_CALL_NOTES)}},
     NT_USUAL_RUNDOWN},
    {"heap", "The live objects and their holders, when a `memory` condition fires; a pause",
     .takes_heaps = true},
    {NULL},
};

/* Each name, and the number of its bit. */
static const struct {
    const char *name;
    int bit;
} clr_events[] = {
    {"gc", 0},
    {"gchandle", 1},
    {"fusion", 2},
    {"assemblyloader", 2},
    {"loader", 3},
    {"jit", 4},
    {"ngen", 5},
    {"startenumeration", 6},
    {"endenumeration", 7},
    {"security", 10},
    {"appdomainresourcemanagement", 11},
    {"jittracing", 12},
    {"interop", 13},
    {"contention", 14},
    {"exception", 15},
    {"threading", 16},
    {"jittedmethodiltonativemap", 17},
    {"overrideandsuppressngenevents", 18},
    {"type", 19},
    {"gcheapdump", 20},
    {"gcsampledobjectallocationhigh", 21},
    {"gcheapsurvivalandmovement", 22},
    {"gcheapcollect", 23},
    {"managedheapcollect", 23},
    {"managedheadcollect", 23} /* sic */,
    {"gcheapandtypenames", 24},
    {"gcsampledobjectallocationlow", 25},
    {"perftrack", 29},
    {"stack", 30},
    {"threadtransfer", 31},
    {"debugger", 32},
    {"monitoring", 33},
    {"codesymbols", 34},
    {"eventsource", 35},
    {"compilation", 36},
    {"compilationdiagnostic", 37},
    {"methoddiagnostic", 38},
    {"typediagnostic", 39},
    {"jitinstrumentationdata", 40},
    {"profiler", 41},
    {"waithandle", 42},
    {"allocationsampling", 43},
};

/* `what` is the user's word for a row of `table`. */
static const nt_provider_profile *find_profile(const nt_provider_profile *table, const char *name,
                                               const char *what, nt_error *error)
{
    nt_guess guess = {.typed = name};

    for (; table->name; table++) {
        if (nt_same_word(table->name, name))
            return table;
        nt_guess_offer(&guess, table->name);
    }
    if (guess.best)
        nt_fail(error, NT_E_USAGE, "unknown %s '%s'; did you mean %s?", what, name, guess.best);
    else
        nt_fail(error, NT_E_USAGE, "unknown %s '%s'; see `ntrace list-profiles`", what, name);
    return NULL;
}

/* A provider that is there already stays as it is. */
static int add_profile(nt_providers *list, const char *name, nt_error *error)
{
    const nt_provider_profile *profile = find_profile(nt_provider_profiles, name, "profile", error);

    if (!profile)
        return -1;
    list->rundown_keywords |= profile->rundown_keywords;
    for (size_t i = 0; i < NT_COUNT(profile->providers) && profile->providers[i].name; i++)
        if (!nt_providers_find(list, profile->providers[i].name))
            nt_providers_require(list, &profile->providers[i]);
    return 0;
}

/* A provider that is there already is widened. */
int nt_providers_add_named(nt_providers *list, const char *name, nt_error *error)
{
    const nt_provider_profile *addition =
        find_profile(nt_provider_additions, name, "name for --with", error);

    if (!addition)
        return -1;
    list->rundown_keywords |= addition->rundown_keywords;
    list->takes_heaps |= addition->takes_heaps;
    for (size_t i = 0; i < NT_COUNT(addition->providers) && addition->providers[i].name; i++)
        nt_providers_require(list, &addition->providers[i]);
    return 0;
}

static int add_activity_source(nt_providers *list, const char *name, nt_error *error)
{
    if (!*name || strpbrk(name, "/:+\"\r\n*"))
        return nt_fail(error, NT_E_USAGE,
                       "--calls-from: '%s' is not the name of one ActivitySource", name);
    nt_providers_add_named(list, "calls", error);
    nt_providers_require(
        list, &(nt_provider){
                  NT_DIAGNOSTIC_PROVIDER, 0x2, 4,
                  nt_strings_format(&list->texts, NT_DIAGNOSTIC_FILTER(NT_ACTIVITY_NOTES), name)});
    return 0;
}

static int add_keyword(const char *name, uint64_t *keywords, nt_error *error)
{
    nt_guess guess = {.typed = name};

    for (size_t i = 0; i < NT_COUNT(clr_events); i++) {
        if (nt_same_word(clr_events[i].name, name)) {
            *keywords |= UINT64_C(1) << clr_events[i].bit;
            return 0;
        }
        nt_guess_offer(&guess, clr_events[i].name);
    }
    if (guess.best)
        return nt_fail(error, NT_E_USAGE, "--clrevents: unknown event '%s'; did you mean %s?", name,
                       guess.best);
    return nt_fail(error, NT_E_USAGE,
                   "--clrevents: unknown event '%s'; join names with +, as in gc+exception+jit",
                   name);
}

static int add_clr_events(nt_providers *list, const nt_strings *names, const char *level,
                          nt_error *error)
{
    nt_provider provider = {.name = NT_RUNTIME_PROVIDER, .level = NT_LEVEL_INFORMATIONAL};
    const char *warning = NULL;

    if (level && nt_parse_level(level, &provider.level, error))
        return nt_fail(error, NT_E_USAGE, "--clreventlevel: %s", error->text);
    for (size_t i = 0; i < names->count; i++)
        if (add_keyword(names->items[i], &provider.keywords, error))
            return -1;
    if (!names->count)
        warning = level ? "--clreventlevel has no effect without --clrevents" : NULL;
    else if (nt_providers_find(list, provider.name))
        warning =
            "--clrevents is ignored, because --providers or --profile sets " NT_RUNTIME_PROVIDER;
    else
        nt_providers_require(list, &provider);
    if (warning)
        nt_strings_add(&list->warnings, warning);
    return 0;
}

int nt_providers_choose(nt_providers *list, const nt_provider_choice *choice, nt_error *error)
{
    nt_strings profiles = nt_strings_split_each(&choice->profiles, ',');
    nt_strings sums = nt_strings_split_each(&choice->clr_events, ',');
    nt_strings events = nt_strings_split_each(&sums, '+');
    nt_strings additions = nt_strings_split_each(&choice->additions, ',');
    int result = 0;

    for (size_t i = 0; i < choice->providers.count && !result; i++)
        result = nt_providers_parse(list, choice->providers.items[i], error);
    if (!list->count && !profiles.count && !events.count)
        nt_strings_split(&profiles, DEFAULT_PROFILES, ',');
    list->rundown_keywords = profiles.count ? 0 : NT_USUAL_RUNDOWN;
    for (size_t i = 0; i < profiles.count && !result; i++)
        result = add_profile(list, profiles.items[i], error);
    if (!result)
        result = add_clr_events(list, &events, choice->clr_level, error);
    for (size_t i = 0; i < additions.count && !result; i++)
        result = nt_providers_add_named(list, additions.items[i], error);
    for (size_t i = 0; i < choice->activity_sources.count && !result; i++)
        result = add_activity_source(list, choice->activity_sources.items[i], error);
    nt_strings_free(&additions);
    nt_strings_free(&profiles);
    nt_strings_free(&sums);
    nt_strings_free(&events);
    return result;
}
