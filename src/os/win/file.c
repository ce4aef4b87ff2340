#include "ntrace/os/file.h"

#include "win.h"

static int move(const char *from, const char *to)
{
    wchar_t *source = nt_widen_path(from), *target = nt_widen_path(to);
    int result = MoveFileExW(source, target, MOVEFILE_REPLACE_EXISTING) ? 0 : nt_last_error();

    free(source);
    free(target);
    return result;
}

static int move_after_making_way(const char *from, const char *to)
{
    char *aside = nt_path_temporary(to);
    int result = move(to, aside);

    if (!result) {
        result = move(from, to);
        if (result)
            move(aside, to);
        else
            nt_file_remove(aside);
    }
    free(aside);
    return result;
}

/*
 * Windows replaces no file that is open, if only in a virus scanner. Most readers leave at once,
 * which keeps the rename atomic. One that stays may let its file be moved aside.
 */
int nt_file_rename(const char *from, const char *to)
{
    int result = move(from, to);
    uv_stat_t stat;

    /* The pauses add up to two seconds. */
    for (unsigned pause = 1; pause < 64 && (result == UV_EACCES || result == UV_EBUSY); pause++) {
        bool exists = nt_file_stat(to, &stat) == 0;

        if (exists && nt_is_folder(&stat))
            return UV_EISDIR;
        uv_sleep(pause);
        result = exists && pause > 10 ? move_after_making_way(from, to) : move(from, to);
    }
    return result;
}

/* libuv's call knows nothing of quotas. */
int nt_folder_space(const char *path, uint64_t *available, uint64_t *capacity)
{
    char *folder = nt_path_is_folder(path)
                       ? nt_path_join(path, "")
                       : nt_format("%.*s.\\", (int)(nt_path_name(path) - path), path);
    wchar_t *wide = nt_widen_path(folder);
    ULARGE_INTEGER ours, all;
    int result = GetDiskFreeSpaceExW(wide, &ours, &all, NULL) ? 0 : nt_last_error();

    if (!result) {
        *available = ours.QuadPart;
        *capacity = all.QuadPart;
    }
    free(wide);
    free(folder);
    return result;
}

/* Locks here keep readers out of their range, so this one lies far beyond any content. */
int nt_file_lock(uv_file file, bool wait)
{
    OVERLAPPED place = {0};
    DWORD flags = LOCKFILE_EXCLUSIVE_LOCK | (wait ? 0 : LOCKFILE_FAIL_IMMEDIATELY);

    place.OffsetHigh = 1U << 30;
    if (LockFileEx(uv_get_osfhandle(file), flags, 0, 1, 0, &place))
        return 0;
    return GetLastError() == ERROR_LOCK_VIOLATION ? UV_EBUSY : nt_last_error();
}

bool nt_file_has_writer(const char *path)
{
    wchar_t *wide = nt_widen_path(path);
    HANDLE file = CreateFileW(wide, GENERIC_READ, NT_SHARE_ALL & ~FILE_SHARE_WRITE, NULL,
                              OPEN_EXISTING, 0, NULL);
    bool written = file == INVALID_HANDLE_VALUE && GetLastError() == ERROR_SHARING_VIOLATION;

    if (file != INVALID_HANDLE_VALUE)
        CloseHandle(file);
    free(wide);
    return written;
}

static int claim_folder(const wchar_t *path, PSECURITY_DESCRIPTOR security)
{
    HANDLE folder = CreateFileW(path, READ_CONTROL | WRITE_DAC, NT_SHARE_ALL, NULL, OPEN_EXISTING,
                                FILE_FLAG_BACKUP_SEMANTICS, NULL);
    DWORD attributes;
    int result = 0;

    if (folder == INVALID_HANDLE_VALUE)
        return GetLastError() == ERROR_ACCESS_DENIED ? UV_EPERM : nt_last_error();
    attributes = GetFileAttributesW(path);
    if (attributes == INVALID_FILE_ATTRIBUTES || !(attributes & FILE_ATTRIBUTE_DIRECTORY))
        result = UV_ENOTDIR;
    else if (!nt_is_own_object(folder))
        result = UV_EPERM;
    else if (!SetKernelObjectSecurity(folder, DACL_SECURITY_INFORMATION, security))
        result = nt_last_error();
    CloseHandle(folder);
    return result;
}

int nt_folder_make_private(const char *path)
{
    SECURITY_ATTRIBUTES security;
    int result = nt_folder_make_parent(path);
    wchar_t *wide;

    if (!result)
        result = nt_owner_only(&security, true);
    if (result)
        return result;
    wide = nt_widen_path(path);
    if (!CreateDirectoryW(wide, &security))
        result = GetLastError() == ERROR_ALREADY_EXISTS
                     ? claim_folder(wide, security.lpSecurityDescriptor)
                     : nt_last_error();
    free(wide);
    LocalFree(security.lpSecurityDescriptor);
    return result;
}

int nt_file_create_private(const char *path)
{
    SECURITY_ATTRIBUTES attributes;
    int result = nt_owner_only(&attributes, false);
    wchar_t *wide;
    HANDLE file;

    if (result)
        return result;
    wide = nt_widen_path(path);
    file =
        CreateFileW(wide, GENERIC_WRITE, 0, &attributes, CREATE_NEW, FILE_ATTRIBUTE_NORMAL, NULL);
    if (file == INVALID_HANDLE_VALUE)
        result = nt_last_error();
    else
        CloseHandle(file);
    LocalFree(attributes.lpSecurityDescriptor);
    free(wide);
    return result;
}
