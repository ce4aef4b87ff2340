#include "ntrace/control/registry.h"

#include <string.h>
#include <time.h>

#include "ntrace/base/random.h"
#include "ntrace/base/units.h"
#include "ntrace/os/file.h"
#include "ntrace/os/pipe.h"
#include "ntrace/os/self.h"

#define SUFFIX ".session"
#define LOCK_FILE "lock"

enum {
    LONGEST_NAME = 80,
    RESERVED_BYTES = 16384, /* of a live entry's file: room for the summary of some 50 traces */
    SECONDS_KEPT = 24 * 60 * 60
};

/* A folder that the user shares with others is left as it is, and gets a private one inside. */
char *nt_registry_folder(void)
{
    char *usual = nt_default_state_folder(), *chosen = nt_getenv(NT_STATE_VARIABLE);
    char *folder = nt_path_absolute(chosen ? chosen : usual);

    if (chosen && nt_folder_make_private(folder) == UV_EPERM) {
        char *inside = nt_path_join(folder, nt_path_name(usual));

        free(folder);
        folder = inside;
    }
    free(usual);
    free(chosen);
    return folder;
}

int nt_registry_make(const char *folder, nt_error *error)
{
    int result = nt_folder_make_private(folder);

    if (!result)
        return 0;
    return nt_fail(error, NT_E_NO_SESSION,
                   "cannot keep sessions in %s: %s; set NTRACE_STATE_DIR to a folder of your own",
                   folder, result == UV_EPERM ? "it is open to other users" : uv_strerror(result));
}

char *nt_registry_open(nt_error *error)
{
    char *folder = nt_registry_folder();

    if (!nt_registry_make(folder, error))
        return folder;
    free(folder);
    return NULL;
}

/* The lock file is made on first use, and never written. */
uint64_t nt_registry_birth(const char *folder)
{
    char *path = nt_path_join(folder, LOCK_FILE);
    uv_stat_t stat;
    int result = nt_file_stat(path, &stat);

    free(path);
    return result ? 0 : (uint64_t)stat.st_mtim.tv_sec * NT_SECOND + (uint64_t)stat.st_mtim.tv_nsec;
}

int nt_registry_check_name(const char *name, nt_error *error)
{
    nt_buf shown = {0};
    bool is_plain;

    nt_buf_add_printable(&shown, name);
    is_plain = strcmp(nt_buf_text(&shown), name) == 0 && name[strspn(name, " ")] && name[0] != '-';
    nt_buf_free(&shown);
    if (!is_plain || strlen(name) > LONGEST_NAME)
        return nt_fail(error, NT_E_USAGE,
                       "'%s' cannot name a session: use 1 to %d bytes of printable text, with no "
                       "dash or double colon at the start, and no double hash",
                       name, LONGEST_NAME);
    return 0;
}

/* Names are alike whatever their letter case, as they would be on some file systems anyway. */
static char *entry_path(const char *folder, const char *name)
{
    char *trimmed = nt_trimmed(name, strlen(name)), *path;
    nt_buf file = {0};

    nt_buf_putc(&file, '_'); /* keeps CON and NUL from being devices */
    for (const char *at = trimmed; *at; at++) {
        if (strchr("abcdefghijklmnopqrstuvwxyz0123456789-_.", nt_lower(*at)))
            nt_buf_putc(&file, nt_lower(*at));
        else
            nt_buf_printf(&file, "%%%02x", (unsigned char)*at);
    }
    nt_buf_puts(&file, SUFFIX);
    path = nt_path_join(folder, file.data);
    nt_buf_free(&file);
    free(trimmed);
    return path;
}

static bool is_entry_name(const char *file)
{
    return file[0] == '_' && nt_has_suffix(file, SUFFIX);
}

/* Every look and change happens while this is open, and none takes long. */
static uv_file lock(const char *folder)
{
    char *path = nt_path_join(folder, LOCK_FILE);
    uv_file file = nt_file_open(path, UV_FS_O_RDWR | UV_FS_O_CREAT);

    if (file >= 0)
        nt_file_lock(file, true);
    free(path);
    return file;
}

static cJSON *load(const char *path)
{
    nt_buf text = {0};
    cJSON *entry = nt_path_is_special(path) || nt_file_load(path, 64 * NT_MB, &text)
                       ? NULL
                       : cJSON_Parse(nt_buf_text(&text));

    nt_buf_free(&text);
    return entry;
}

/* The entry as JSON, with spaces after it up to `size`. Free it with nt_buf_free(). */
static nt_buf padded(const cJSON *entry, size_t size)
{
    char *json = cJSON_PrintUnformatted(entry);
    nt_buf text = {0};

    nt_buf_printf(&text, "%-*s", (int)size, json);
    cJSON_free(json);
    return text;
}

static int save(const char *path, const cJSON *entry)
{
    nt_buf text = padded(entry, nt_entry_has_ended(entry) ? 0 : RESERVED_BYTES);
    int result = nt_file_replace(path, text.data, text.length);

    nt_buf_free(&text);
    return result;
}

/* The exit codes matter most, so the lists give way. */
static void shorten(cJSON *entry)
{
    cJSON *summary = cJSON_GetObjectItem(entry, "summary"), *warnings = cJSON_CreateArray();

    cJSON_AddItemToArray(warnings, cJSON_CreateString("the state folder is full, so this summary "
                                                      "lists neither traces nor warnings"));
    nt_json_set(summary, "traces", cJSON_CreateArray());
    nt_json_set(summary, "warnings", warnings);
}

/* For a full disk: uses the room that the file has. Readers wait for the lock meanwhile. */
static int save_in_place(const char *path, const cJSON *entry)
{
    uv_file file = nt_file_open(path, UV_FS_O_WRONLY);
    uv_stat_t stat;
    int result = file < 0 ? file : nt_file_fstat(file, &stat);

    if (!result) {
        cJSON *copy = cJSON_Duplicate(entry, true);
        nt_buf text = padded(copy, (size_t)stat.st_size);

        if (text.length > stat.st_size && nt_entry_is_final(copy)) {
            shorten(copy);
            nt_buf_free(&text);
            text = padded(copy, (size_t)stat.st_size);
        }
        result = nt_file_write(file, text.data, text.length, 0);
        nt_buf_free(&text);
        cJSON_Delete(copy);
    }
    nt_file_close(file);
    return result;
}

bool nt_entry_is_final(const cJSON *entry)
{
    return nt_json_member(entry, "summary") != NULL;
}

bool nt_entry_has_ended(const cJSON *entry)
{
    return nt_json_member(entry, "exit_code") != NULL;
}

static bool has_expired(const char *path)
{
    uv_stat_t stat;

    return !nt_file_stat(path, &stat) && time(NULL) - stat.st_mtim.tv_sec > SECONDS_KEPT;
}

/* What a dead recorder left. Its port may have passed to a guard, or to another session. */
static void remove_sockets(const cJSON *entry)
{
    const char *port = nt_json_text(entry, "port");

    nt_pipe_remove(nt_json_text(entry, "address"));
    if (nt_path_is_absolute(port) && !nt_pipe_has_listener(port))
        nt_pipe_remove(port);
}

/* Loads an entry, unless it is one to clear away. Adds its name to `died` if that is why. */
static cJSON *inspect(const char *path, nt_strings *died)
{
    cJSON *entry = load(path);
    const char *address = nt_json_text(entry, "address");

    if (entry && !nt_entry_has_ended(entry) && nt_pipe_has_listener(address))
        return entry;
    if (entry && !nt_entry_has_ended(entry))
        remove_sockets(entry);
    else if (entry && !nt_pipe_has_listener(address))
        nt_pipe_remove(address); /* its recorder may have been killed between its last two steps */
    if (nt_entry_is_final(entry) && !has_expired(path))
        return entry;
    if (entry && died && !nt_entry_is_final(entry))
        nt_strings_add(died, nt_json_text(entry, "session"));
    nt_file_remove(path);
    cJSON_Delete(entry);
    return NULL;
}

/* Inspects every entry, or just the old ones, and adds the live ones to `live` if given. */
static void sweep(const char *folder, cJSON *live, nt_strings *died)
{
    nt_strings names = {0};

    nt_folder_list(folder, &names);
    for (size_t i = 0; i < names.count; i++) {
        char *path = nt_path_join(folder, names.items[i]);
        bool wanted = is_entry_name(names.items[i]) && (live || has_expired(path));
        cJSON *entry = wanted ? inspect(path, died) : NULL;

        if (entry && live && !nt_entry_is_final(entry))
            cJSON_AddItemToArray(live, entry);
        else
            cJSON_Delete(entry);
        free(path);
    }
    nt_strings_free(&names);
}

void nt_registry_invent_name(cJSON *entry)
{
    static const char consonants[] = "bdfgklmnprstvz", vowels[] = "aeiou";
    uint64_t dice = nt_random();
    char name[7] = {0};

    for (size_t i = 0; i < sizeof(name) - 1; i++, dice >>= 8) {
        const char *letters = i % 2 ? vowels : consonants;

        name[i] = letters[(dice & 0xFF) % strlen(letters)];
    }
    nt_json_set_text(entry, "session", name);
}

static bool has_any_entry(const char *folder)
{
    nt_strings names = {0};
    bool found = false;

    nt_folder_list(folder, &names);
    for (size_t i = 0; i < names.count; i++)
        found |= is_entry_name(names.items[i]);
    nt_strings_free(&names);
    return found;
}

bool nt_registry_has(const char *folder, const char *name)
{
    char *path = name ? entry_path(folder, name) : NULL;
    bool exists = path ? nt_file_exists(path) : has_any_entry(folder);

    free(path);
    return exists;
}

int nt_registry_claim(const char *folder, cJSON *entry, nt_error *error)
{
    uv_file held = lock(folder);
    const char *name;
    cJSON *holder;
    char *path;
    int result;

    sweep(folder, NULL, NULL);
    if (!*nt_json_text(entry, "session"))
        do
            nt_registry_invent_name(entry);
        while (nt_registry_has(folder, nt_json_text(entry, "session")));
    name = nt_json_text(entry, "session");
    path = entry_path(folder, name);
    holder = inspect(path, NULL);
    if (holder && !nt_entry_is_final(holder)) {
        nt_fail(error, NT_E_NO_SESSION,
                "the session name '%s' is in use; choose another, or run `ntrace stop %s`", name,
                name);
        result = NT_NAME_IN_USE;
    } else if ((result = save(path, entry)) != 0) {
        result = nt_fail(error, NT_E_NO_SESSION, "cannot write %s: %s", path, uv_strerror(result));
    }
    cJSON_Delete(holder);
    free(path);
    nt_file_close(held);
    return result;
}

static void replace_own(const char *folder, const cJSON *entry, bool keep)
{
    uv_file held = lock(folder);
    char *path = entry_path(folder, nt_json_text(entry, "session"));
    cJSON *present = load(path);
    bool is_ours = !strcmp(nt_json_text(present, "address"), nt_json_text(entry, "address"));

    /* If it cannot be written, no entry is truer than one that still says "recording". */
    if (is_ours && (!keep || (save(path, entry) && save_in_place(path, entry))))
        nt_file_remove(path);
    cJSON_Delete(present);
    free(path);
    nt_file_close(held);
}

void nt_registry_update(const char *folder, const cJSON *entry)
{
    replace_own(folder, entry, true);
}

void nt_registry_withdraw(const char *folder, const cJSON *entry)
{
    replace_own(folder, entry, false);
}

void nt_registry_forget_finished(const char *name)
{
    nt_error ignored;
    char *folder = nt_registry_open(&ignored);
    cJSON *entry = folder ? nt_registry_find(folder, name, &ignored) : NULL;

    if (nt_entry_is_final(entry))
        nt_registry_withdraw(folder, entry);
    cJSON_Delete(entry);
    free(folder);
}

cJSON *nt_registry_find(const char *folder, const char *name, nt_error *error)
{
    uv_file held = lock(folder);
    char *path = entry_path(folder, name);
    nt_strings died = {0};
    cJSON *entry = inspect(path, &died);

    if (died.count)
        nt_fail(error, NT_E_NO_SESSION, NT_RECORDER_DIED, name);
    else if (!entry)
        nt_fail(error, NT_E_NO_SESSION, "there is no session '%s'; `ntrace sessions` lists them",
                name);
    nt_strings_free(&died);
    free(path);
    nt_file_close(held);
    return entry;
}

cJSON *nt_registry_list(const char *folder, nt_strings *died)
{
    uv_file held = lock(folder);
    cJSON *live = cJSON_CreateArray();

    sweep(folder, live, died);
    nt_file_close(held);
    return live;
}
