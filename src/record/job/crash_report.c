#include "crash_report.h"

#include <inttypes.h>
#include <string.h>

#include "ntrace/base/cursor.h"
#include "ntrace/base/json.h"
#include "ntrace/metadata/pdb.h"
#include "ntrace/os/file.h"
#include "ntrace/os/process.h"

/* IL offsets from here up stand for a prologue, an epilogue, or code with no IL. */
#define NO_IL_OFFSET UINT32_C(0xFFFFFFFD)

/* A frame of the report, which writes every number as a hexadecimal string. */
typedef struct {
    const cJSON *json;
    uint32_t repeats;
} raw_frame;

typedef struct {
    raw_frame *items;
    size_t count, capacity;
} raw_frames;

static uint64_t number(const cJSON *object, const char *key)
{
    return strtoull(nt_json_text(object, key), NULL, 16);
}

static bool is_true(const cJSON *object, const char *key)
{
    return strcmp(nt_json_text(object, key), "true") == 0;
}

static const char *signal_name(const cJSON *report)
{
    static const struct {
        uint64_t code;
        const char *name;
    } signals[] = {
        {0x20000000, "SIGSEGV"}, {0x30000000, "SIGABRT"}, {0x50000000, "SIGILL"},
        {0x60000000, "SIGBUS"},  {0x70000000, "SIGFPE"},  {0x03000000, "SIGTRAP"},
        {0x02000000, "SIGTERM"},
    };
    uint64_t code = number(nt_json_member(report, "parameters"), "ExceptionType");

    for (size_t i = 0; i < NT_COUNT(signals); i++)
        if (signals[i].code == code)
            return signals[i].name;
    return "";
}

/* A stack overflow's cycle of frames is given once, in an object of its own. */
static void flatten(const cJSON *frames, uint32_t repeats, raw_frames *out)
{
    const cJSON *frame;

    cJSON_ArrayForEach (frame, frames) {
        const cJSON *cycle = nt_json_member(frame, "repeated_frames");

        if (cycle && !repeats) {
            flatten(cycle, (uint32_t)NT_MAX(number(frame, "repeated"), 1), out);
        } else {
            NT_GROW(out->items, out->count + 1, out->capacity);
            out->items[out->count++] = (raw_frame){frame, repeats};
        }
    }
}

/* The report names a module without its folder, and tells its build by the PE header's stamp. */
static bool has_time_stamp(const char *path, uint64_t stamp)
{
    uv_file file = nt_path_is_regular(path) ? nt_file_open(path, UV_FS_O_RDONLY) : -1;
    uint8_t start[1024];
    int64_t length = file < 0 ? 0 : nt_file_read(file, start, sizeof(start), 0);
    nt_cursor dos = nt_cursor_over(start, (size_t)NT_MAX(length, 0)), pe = dos;

    if (file >= 0)
        nt_file_close(file);
    nt_take(&dos, 0x3C);
    nt_take(&pe, (uint64_t)nt_take_u32(&dos) + 8);
    return nt_take_u32(&pe) == stamp && !pe.failed;
}

typedef struct {
    uint32_t token;
    nt_crash_frame *frame;
} test_search;

static void match_test(void *context, const nt_test_definition *test)
{
    test_search *search = context;
    const char *rest =
        *test->state_machine ? nt_skip_prefix(search->frame->method, test->state_machine) : NULL;
    char *inner = nt_format("<%s>", test->name); /* as in a lambda or local function of it */

    search->frame->is_test |= test->token == search->token || (rest && *rest == '.') ||
                              strstr(search->frame->method, inner);
    free(inner);
}

/* Whether the frame that is added next is where the unhandled exception was thrown. */
static bool has_thrown(const nt_crash_report *report)
{
    for (size_t i = 0; i < report->count; i++)
        if (report->frames[i].line)
            return false;
    return *report->crash.exception_type &&
           (!*report->crash.signal || strcmp(report->crash.signal, "SIGABRT") == 0) &&
           !strstr(report->crash.exception_type, "StackOverflow");
}

static bool has_managed_frame(const nt_crash_report *report)
{
    for (size_t i = 0; i < report->count; i++)
        if (report->frames[i].is_managed)
            return true;
    return false;
}

static void find_source(nt_crash_report *report, const cJSON *json, const char *path,
                        nt_crash_frame *frame)
{
    test_search search = {(uint32_t)number(json, "token"), frame};
    uint64_t offset = number(json, "il_offset");
    nt_buf file = {0};
    nt_error error = {0};
    bool may_be_after_throw;

    if (!has_time_stamp(path, number(json, "timestamp")))
        return;
    nt_assembly_tests(&(nt_module){.path = path}, match_test, &search);
    /* For a `throw`, .NET 8 gives the offset after it, which is the next statement's. */
    may_be_after_throw = offset && offset < NO_IL_OFFSET && has_thrown(report);
    if (may_be_after_throw && !has_managed_frame(report) &&
        nt_assembly_throws_before(path, search.token, (uint32_t)offset,
                                  report->crash.exception_type)) {
        offset--;
        may_be_after_throw = false;
    }
    if (offset < NO_IL_OFFSET)
        frame->line = nt_source_line_at(path, search.token, (uint32_t)offset, &file, &error);
    frame->file = nt_buf_detach(&file);
    if (frame->line && may_be_after_throw) {
        nt_error ignored = {0};

        frame->is_approximate =
            frame->line !=
            nt_source_line_at(path, search.token, (uint32_t)offset - 1, &file, &ignored);
        nt_buf_free(&file);
    }
    if (error.kind && !report->crash.note)
        report->crash.note = nt_strdup(error.text);
}

static void add_frame(nt_crash_report *report, raw_frame raw, const char *folder)
{
    bool is_managed = is_true(raw.json, "is_managed");
    nt_crash_frame frame = {
        .is_managed = is_managed,
        .repeats = raw.repeats,
        .module = nt_strdup(nt_json_text(raw.json, is_managed ? "filename" : "native_module")),
        .method = nt_strdup(nt_json_text(raw.json, is_managed ? "method_name" : "unmanaged_name")),
    };

    if (nt_json_member(raw.json, "source_file")) {
        frame.file = nt_strdup(nt_json_text(raw.json, "source_file"));
        frame.line = (uint32_t)number(raw.json, "source_line");
        frame.is_approximate = is_true(raw.json, "is_approximate");
        frame.is_test = is_true(raw.json, "is_test");
    } else if (is_managed && folder) {
        char *path = nt_path_join(folder, nt_path_name(frame.module));

        find_source(report, raw.json, path, &frame);
        free(path);
    }
    if (!frame.file)
        frame.file = nt_strdup("");
    NT_GROW(report->frames, report->count + 1, report->capacity);
    report->frames[report->count++] = frame;
}

static bool is_kept(size_t frame, size_t depth)
{
    return frame < NT_MOST_CRASH_FRAMES / 2 || depth - frame <= NT_MOST_CRASH_FRAMES / 2;
}

static const cJSON *crashed_thread(const cJSON *report)
{
    const cJSON *thread;

    cJSON_ArrayForEach (thread, nt_json_member(nt_json_member(report, "payload"), "threads"))
        if (is_true(thread, "crashed"))
            return thread;
    return NULL;
}

char *nt_crash_report_path(const char *stem, uv_pid_t pid)
{
    return stem ? nt_format("%s%" PRIu64 NT_CRASH_REPORT_ENDING, stem, nt_process_inner_pid(pid))
                : NULL;
}

bool nt_crash_report_load(const char *path, const char *folder, nt_crash_report *report)
{
    nt_buf text = {0};
    int result =
        nt_path_is_regular(path) ? nt_file_load(path, NT_LARGEST_CRASH_REPORT, &text) : UV_ENOENT;
    cJSON *json = result ? NULL : cJSON_ParseWithLength(text.data, text.length);
    const cJSON *thread = crashed_thread(json);
    raw_frames frames = {0};

    nt_buf_free(&text);
    *report = (nt_crash_report){0};
    if (result == UV_ENOENT)
        return false;
    report->thread = number(thread, "native_thread_id");
    report->crash.signal = nt_strdup(signal_name(json));
    report->crash.exception_type = nt_strdup(nt_json_text(thread, "managed_exception_type"));
    flatten(nt_json_member(thread, "stack_frames"), 0, &frames);
    for (size_t i = 0; i < frames.count; i++)
        if (is_kept(i, frames.count))
            add_frame(report, frames.items[i], folder);
    if (!thread)
        report->crash.note = nt_format("the runtime's crash report cannot be used: %s",
                                       result ? uv_strerror(result) : "it is damaged");
    else if (!report->crash.note)
        report->crash.note = nt_strdup("");
    free(frames.items);
    cJSON_Delete(json);
    return true;
}

static void set_flag(cJSON *object, const char *key, bool value)
{
    nt_json_set_text(object, key, value ? "true" : "false");
}

static void save_frame(cJSON *json, const nt_frames *frames, uint32_t frame)
{
    const nt_function *function = nt_function_of(frames, frame);
    const char *name = strchr(function->name, '!');
    nt_source_lines source = frames->items[frame].source;
    bool is_managed = nt_is_managed(function);

    set_flag(json, "is_managed", is_managed);
    nt_json_adopt_text(json, is_managed ? "filename" : "native_module",
                       nt_format("%s%s", function->module, is_managed ? ".dll" : ""));
    nt_json_set_text(json, is_managed ? "method_name" : "unmanaged_name",
                     name ? name + 1 : function->name);
    nt_json_set_text(json, "source_file", source.line ? source.file : "");
    nt_json_adopt_text(json, "source_line", nt_format("0x%" PRIx32, source.line));
    set_flag(json, "is_approximate", source.is_approximate || source.last_line > source.line);
    set_flag(json, "is_test", function->test);
}

void nt_crash_report_save(const char *path, const nt_inspection *inspection, nt_crash_site site)
{
    cJSON *report = cJSON_CreateObject();
    cJSON *threads = cJSON_AddArrayToObject(cJSON_AddObjectToObject(report, "payload"), "threads");
    char *text;

    for (const nt_node *node = inspection->nodes; node < inspection->nodes + inspection->count;
         node++) {
        cJSON *thread = node->kind == NT_NODE_THREAD ? nt_json_add_object(threads) : NULL, *frames;

        if (!thread)
            continue;
        set_flag(thread, "crashed", node->id == site.thread);
        nt_json_adopt_text(thread, "native_thread_id", nt_format("0x%" PRIx64, node->id));
        if (node->id == site.thread)
            nt_json_set_text(thread, "managed_exception_type", site.exception);
        frames = cJSON_AddArrayToObject(thread, "stack_frames");
        for (size_t i = 0; i < node->stack.depth; i++)
            if (is_kept(i, node->stack.depth))
                save_frame(nt_json_add_object(frames), &inspection->frames, node->stack.frames[i]);
    }
    text = cJSON_PrintUnformatted(report);
    nt_file_replace(path, text, strlen(text));
    cJSON_free(text);
    cJSON_Delete(report);
}

void nt_crash_report_free(nt_crash_report *report)
{
    for (size_t i = 0; i < report->count; i++)
        nt_crash_frame_free(&report->frames[i]);
    nt_crash_free(&report->crash);
    free(report->frames);
    *report = (nt_crash_report){0};
}
