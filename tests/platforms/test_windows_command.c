/* Starting commands on Windows. This program is also the command: see play(). */
#include "../unit/unit.h"

#include "../../src/os/win/win.h"
#include "ntrace/os/file.h"
#include "ntrace/os/helper.h"
#include "ntrace/os/job.h"
#include "ntrace/os/process.h"
#include "ntrace/os/self.h"
#include "ntrace/os/tool.h"

#define FOLDER "command tests \xc3\xa9"
#define OUTPUT FOLDER "\\output"
#define GO FOLDER "\\go"
#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

typedef struct {
    nt_job *job;
    int64_t exit_code;
    bool exited;
    bool emptied;
} run;

static char *self;

static void on_exited(void *owner, int64_t exit_code)
{
    run *state = owner;

    state->exited = true;
    state->exit_code = exit_code;
}

static void on_emptied(void *owner)
{
    ((run *)owner)->emptied = true;
}

static void wait_for(const bool *flag)
{
    while (!*flag)
        assert_true(uv_run(uv_default_loop(), UV_RUN_ONCE) || *flag);
}

static int start(run *state, const char *const *words)
{
    uv_file output = nt_file_open(OUTPUT, UV_FS_O_WRONLY | UV_FS_O_CREAT | UV_FS_O_TRUNC);
    nt_strings command = {0};
    nt_job_options options = {.command = &command,
                              .output = output,
                              .exited = on_exited,
                              .emptied = on_emptied,
                              .owner = state};
    int result;

    *state = (run){0};
    while (*words)
        nt_strings_add(&command, *words++);
    result = nt_job_start(uv_default_loop(), &options, &state->job);
    nt_strings_free(&command);
    nt_file_close(output);
    return result;
}

/* Runs it to the end, and checks that it printed `expected`. */
static int64_t check_run(const char *const *words, const char *expected)
{
    nt_buf printed = {0};
    run state;

    assert_int_equal(start(&state, words), 0);
    wait_for(&state.emptied);
    nt_job_free(state.job);
    assert_int_equal(nt_file_load(OUTPUT, 1 << 20, &printed), 0);
    assert_string_equal(nt_buf_text(&printed), expected);
    nt_buf_free(&printed);
    return state.exit_code;
}

static void write_file(const char *path, const char *text)
{
    assert_int_equal(nt_file_replace(path, text, strlen(text)), 0);
}

static void any_words_survive_quoting(void **unused)
{
    static const char *const pieces[] = {"a", " ", "\"", "\\", "\t", "\n", "%", "\xf0\x9f\x99\x82"};
    uint64_t seed = 1;

    (void)unused;
    for (int round = 0; round < 2000; round++) {
        nt_buf word = {0}, line = {0};
        nt_strings read = {0};
        wchar_t *wide;

        for (uint32_t length = seeded_random(&seed) % 7; length; length--)
            nt_buf_puts(&word, pieces[seeded_random(&seed) % NT_COUNT(pieces)]);
        nt_add_argument(&line, "program");
        nt_add_argument(&line, nt_buf_text(&word));
        nt_add_argument(&line, "last");
        wide = nt_widen(line.data);
        nt_split_command_line(wide, &read);
        assert_int_equal(read.count, 3);
        assert_string_equal(read.items[1], nt_buf_text(&word));
        free(wide);
        nt_strings_free(&read);
        nt_buf_free(&line);
        nt_buf_free(&word);
    }
}

static void a_program_gets_its_arguments(void **unused)
{
    (void)unused;
    check_run(WORDS(self, "echo", "", "a b\\", "say \"hi\"", "\xe6\x97\xa5", "%PATH%&"),
              "[][a b\\][say \"hi\"][\xe6\x97\xa5][%PATH%&]");
}

static void exit_codes_keep_32_bits(void **unused)
{
    (void)unused;
    assert_int_equal(check_run(WORDS(self, "exit", "3762504530"), ""), 0xE0434352);
    assert_int_equal(check_run(WORDS(self, "exit", "259"), ""), STILL_ACTIVE);
}

static void a_batch_file_is_found_on_the_path_and_gets_text(void **unused)
{
    char *before = nt_getenv("PATH"), *folder = nt_path_absolute(FOLDER);
    char *path = nt_format("C:\\absent;;\"%s\"", folder);

    (void)unused;
    write_file(FOLDER "\\tool", "#!/bin/sh\n"); /* as npm leaves beside its .cmd */
    write_file(FOLDER "\\tool.cmd", "@\"%SELF%\" echo %*\r\n@exit /b 7\r\n");
    uv_os_setenv("SELF", self);
    uv_os_setenv("PATH", path);
    assert_int_equal(
        check_run(WORDS("tool", "a b", "x&y", "k=v", "", "a|b"), "[a b][x&y][k=v][][a|b]"), 7);
    uv_os_setenv("PATH", before);
    free(path);
    free(folder);
    free(before);
}

static void a_batch_file_gets_no_variables_or_line_breaks(void **unused)
{
    nt_strings words = {0};
    nt_buf line = {0};
    char *program;
    run state;

    (void)unused;
    write_file(FOLDER "\\x.BAT", "");
    nt_strings_split(&words, FOLDER "/x|%OS%|a\"\"b\\", '|');
    assert_int_equal(nt_make_command(&words, NULL, &program, &line), 0);
    assert_true(nt_has_suffix(program, "\\system32\\cmd.exe"));
    assert_contains(line.data, "x.bat\" \"%%cd:~,%OS%%cd:~,%\" \"a\"\"\"\"b\\\\\"\"");
    assert_int_equal(start(&state, WORDS(FOLDER "\\x.bat", "a\nb")), UV_ECHARSET);
    free(program);
    nt_buf_free(&line);
    nt_strings_free(&words);
}

static void what_cannot_run_says_why(void **unused)
{
    char *huge = memset(nt_alloc(40000, 1), 'x', 39999);
    run state;

    (void)unused;
    assert_int_equal(start(&state, WORDS("no-such-program")), UV_ENOENT);
    assert_int_equal(start(&state, WORDS(".\\" FOLDER)), UV_ENOENT);
    assert_int_equal(start(&state, WORDS(self, huge)), UV_E2BIG);
    free(huge);
}

static void a_job_lasts_as_long_as_its_last_descendant(void **unused)
{
    run state;

    (void)unused;
    nt_file_remove(GO);
    uv_os_setenv("DOTNET_DiagnosticPorts", "other;port-of-this-test,suspend");
    assert_int_equal(start(&state, WORDS(self, "leave-orphan")), 0);
    uv_os_unsetenv("DOTNET_DiagnosticPorts");
    wait_for(&state.exited);
    uv_run(uv_default_loop(), UV_RUN_ONCE);
    assert_false(state.emptied);
    assert_true(nt_job_group_lives(state.job));
    assert_true(nt_job_has_members("port-of-this-test"));
    nt_job_kill(state.job);
    wait_for(&state.emptied);
    assert_false(nt_job_has_members("port-of-this-test"));
    nt_job_free(state.job);
}

static void freeing_a_job_leaves_it_running_and_readable(void **unused)
{
    nt_strings arguments = {0};
    uv_pid_t pid;
    run state;

    (void)unused;
    nt_file_remove(GO);
    assert_int_equal(start(&state, WORDS(self, "wait", "\xc3\xa9 \"q\"")), 0);
    pid = nt_job_pid(state.job);
    nt_job_free(state.job);
    while (nt_process_arguments(pid, &arguments) != 0)
        assert_int_equal(nt_process_state_of(pid), NT_PROCESS_RUNNING);
    assert_string_equal(arguments.items[2], "\xc3\xa9 \"q\"");
    assert_int_equal(nt_process_parent(pid), uv_os_getpid());
    assert_int_equal(nt_process_state_of(pid), NT_PROCESS_RUNNING);
    assert_int_equal(nt_process_state_of(pid + 1), NT_PROCESS_GONE);
    assert_false(nt_process_has_dotnet(pid));
    write_file(GO, "");
    while (nt_process_state_of(pid) != NT_PROCESS_GONE)
        uv_sleep(5);
    nt_strings_free(&arguments);
}

static void a_job_ends_when_asked(void **unused)
{
    run state;

    (void)unused;
    nt_file_remove(GO);
    assert_int_equal(start(&state, WORDS(self, "wait")), 0);
    while (!nt_file_exists(FOLDER "\\waiting"))
        uv_sleep(5);
    nt_job_ask_to_end(state.job);
    wait_for(&state.emptied);
    assert_int_equal(state.exit_code, STATUS_CONTROL_C_EXIT);
    nt_job_free(state.job);
}

static void on_tool_ended(void *owner, bool succeeded, const char *output)
{
    assert_true(succeeded);
    assert_string_equal(output, "[a b]");
    *(bool *)owner = true;
}

static void a_tool_is_heard(void **unused)
{
    nt_strings command = {0};
    bool ended = false;
    nt_tool *tool;

    (void)unused;
    nt_strings_add(&command, self);
    nt_strings_split(&command, "echo|a b", '|');
    assert_int_equal(nt_tool_start(uv_default_loop(), &command, on_tool_ended, &ended, &tool), 0);
    wait_for(&ended);
    nt_strings_free(&command);
}

static void a_helper_is_no_descendant(void **unused)
{
    nt_strings arguments = {0};
    uv_file connection;
    uv_pid_t helper = 0;
    OVERLAPPED reading = {0};
    DWORD count;

    (void)unused;
    nt_strings_add(&arguments, "a \"b\"");
    connection = nt_helper_start("helper", &arguments);
    assert_true(connection >= 0);
    ReadFile(uv_get_osfhandle(connection), &helper, sizeof(helper), NULL, &reading);
    assert_true(GetOverlappedResult(uv_get_osfhandle(connection), &reading, &count, TRUE));
    assert_int_equal(nt_process_state_of(helper), NT_PROCESS_RUNNING);
    assert_int_not_equal(nt_process_parent(helper), uv_os_getpid());
    assert_int_equal(nt_process_state_of(nt_process_parent(helper)), NT_PROCESS_GONE);
    nt_file_close(connection);
    while (nt_process_state_of(helper) != NT_PROCESS_GONE)
        uv_sleep(5);
    assert_null(nt_helper_begin("12345", &connection));
    nt_strings_free(&arguments);
}

/* Sends its id, and stays until the connection closes. */
static int play_helper(char **words)
{
    uv_pid_t pid = uv_os_getpid();
    OVERLAPPED io = {0};
    uv_file connection;
    DWORD count;

    nt_helper_release(nt_helper_begin(words[1], &connection));
    if (strcmp(words[2], "a \"b\"") != 0)
        return 1;
    WriteFile(uv_get_osfhandle(connection), &pid, sizeof(pid), NULL, &io);
    GetOverlappedResult(uv_get_osfhandle(connection), &io, &count, TRUE);
    ReadFile(uv_get_osfhandle(connection), &pid, 1, NULL, &io);
    return GetOverlappedResult(uv_get_osfhandle(connection), &io, &count, TRUE);
}

static int play(char **words)
{
    PROCESS_INFORMATION orphan;

    if (strcmp(words[0], "helper") == 0)
        return play_helper(words);
    if (strcmp(words[0], "exit") == 0)
        return (int)strtoul(words[1], NULL, 10);
    if (strcmp(words[0], "leave-orphan") == 0)
        return nt_spawn(&(nt_spawn_options){.program = self, .line = "x wait"}, &orphan);
    if (strcmp(words[0], "wait") == 0) {
        nt_file_replace(FOLDER "\\waiting", "", 0);
        for (int turns = 0; turns < 12000 && !nt_file_exists(GO); turns++)
            uv_sleep(10);
        return nt_file_remove(FOLDER "\\waiting");
    }
    while (*++words) {
        char *text = nt_format("[%s]", *words);

        nt_terminal_write(1, text, strlen(text));
        free(text);
    }
    return 0;
}

static int clear(void **unused)
{
    (void)unused;
    nt_file_remove(FOLDER "\\waiting");
    return nt_folder_make(FOLDER);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_words_survive_quoting),
        cmocka_unit_test_setup(a_program_gets_its_arguments, clear),
        cmocka_unit_test(exit_codes_keep_32_bits),
        cmocka_unit_test(a_batch_file_is_found_on_the_path_and_gets_text),
        cmocka_unit_test(a_batch_file_gets_no_variables_or_line_breaks),
        cmocka_unit_test(what_cannot_run_says_why),
        cmocka_unit_test(a_job_lasts_as_long_as_its_last_descendant),
        cmocka_unit_test(freeing_a_job_leaves_it_running_and_readable),
        cmocka_unit_test_setup(a_job_ends_when_asked, clear),
        cmocka_unit_test(a_tool_is_heard),
        cmocka_unit_test(a_helper_is_no_descendant),
    };
    nt_strings words = {0};

    nt_self_init(argc, argv, &words);
    self = nt_process_executable(uv_os_getpid());
    return words.count ? play(words.items) : cmocka_run_group_tests(tests, NULL, NULL);
}
