/* Who owns what. The default security of a pipe lets everyone read it, so none is left to that. */
#include "win.h"

#include <aclapi.h>
#include <sddl.h>

typedef union {
    SID *sid; /* how both TOKEN_USER and TOKEN_OWNER begin */
    char bytes[sizeof(TOKEN_USER) + SECURITY_MAX_SID_SIZE];
} identity;

static bool identify(HANDLE process, TOKEN_INFORMATION_CLASS role, identity *who)
{
    HANDLE token;
    DWORD size;
    BOOL known;

    if (!OpenProcessToken(process, TOKEN_QUERY, &token))
        return false;
    known = GetTokenInformation(token, role, who, sizeof(*who), &size);
    CloseHandle(token);
    return known;
}

static bool is_ours(PSID sid, TOKEN_INFORMATION_CLASS role)
{
    identity self;

    return sid && identify(GetCurrentProcess(), role, &self) && EqualSid(sid, self.sid);
}

int nt_owner_only(SECURITY_ATTRIBUTES *attributes, bool is_folder)
{
    identity self;
    char *user, *rules;
    int result = 0;

    *attributes = (SECURITY_ATTRIBUTES){.nLength = sizeof(*attributes)};
    if (!identify(GetCurrentProcess(), TokenUser, &self) ||
        !ConvertSidToStringSidA(self.sid, &user))
        return nt_last_error();
    /* The user is the owner, and a protected list has one entry, which allows that user all. */
    rules = nt_format("O:%sD:P(A;%s;;;%s)", user, is_folder ? "OICI;FA" : ";GA", user);
    if (!ConvertStringSecurityDescriptorToSecurityDescriptorA(
            rules, SDDL_REVISION_1, &attributes->lpSecurityDescriptor, NULL))
        result = nt_last_error();
    free(rules);
    LocalFree(user);
    return result;
}

bool nt_is_own_object(HANDLE object)
{
    PSECURITY_DESCRIPTOR descriptor;
    PSID owner;
    bool own;

    if (GetSecurityInfo(object, SE_KERNEL_OBJECT, OWNER_SECURITY_INFORMATION, &owner, NULL, NULL,
                        NULL, &descriptor) != ERROR_SUCCESS)
        return false;
    /* What an elevated user makes belongs to the Administrators. */
    own = is_ours(owner, TokenUser) || is_ours(owner, TokenOwner);
    LocalFree(descriptor);
    return own;
}

bool nt_is_own_process(DWORD pid)
{
    HANDLE process = OpenProcess(PROCESS_QUERY_LIMITED_INFORMATION, FALSE, pid);
    identity other;
    bool own = process && identify(process, TokenUser, &other) && is_ours(other.sid, TokenUser);

    if (process)
        CloseHandle(process);
    return own;
}
