/*
 * Notes are the events that ntrace asks NT_DIAGNOSTIC_PROVIDER for. Each line of its filter names
 * an event of some library, and the properties to send. Our keys begin with "nt.", and mean the
 * same whichever library sent them, so one more library takes only more lines.
 */
#ifndef NT_NETTRACE_NOTES_H
#define NT_NETTRACE_NOTES_H

#include "ntrace/base/buf.h"
#include "ntrace/nettrace/event.h"

/* The minus leaves out all properties but those named. */
/* clang-format off */
#define NT_NOTE_AT(event) "Microsoft.AspNetCore/Microsoft.AspNetCore.Hosting." event ":-"
#define NT_NOTE_OF_END "nt.Status=httpContext.Response.StatusCode;"           \
                       "nt.Type=httpContext.Response.ContentType;"            \
                       "nt.Asked=httpContext.Features.Path;"                  \
                       "nt.Values=httpContext.Request.RouteValues.*Enumerate"
#define NT_REQUEST_NOTES                                                      \
    NT_NOTE_AT("BeginRequest")                                                \
        "nt.Protocol=httpContext.Request.Protocol;"                           \
        "nt.Secure=httpContext.Request.IsHttps;"                              \
        "nt.Upgrade=httpContext.Features.IsUpgradableRequest;"                \
        "nt.Local=httpContext.Connection.LocalIpAddress;"                     \
        "nt.LocalPort=httpContext.Connection.LocalPort;"                      \
        "nt.Remote=httpContext.Connection.RemoteIpAddress;"                   \
        "nt.RemotePort=httpContext.Connection.RemotePort\r\n"                 \
    NT_NOTE_AT("EndRequest") NT_NOTE_OF_END "\r\n"                            \
    NT_NOTE_AT("UnhandledException") NT_NOTE_OF_END

/*
 * None of these makes a library start an Activity, as a listener to its ActivitySource would. That
 * would add headers to the service's calls, and overrule its own sampler.
 */
#define NT_HTTP_NOTE(event) "HttpHandlerDiagnosticListener/System.Net.Http." event ":-"
#define NT_EF_NOTE(event) "\r\nMicrosoft.EntityFrameworkCore/Microsoft.EntityFrameworkCore." \
                          "Database.Command.Command" event ":-"
#define NT_SQL_NOTE(maker, event) "\r\nSqlClientDiagnosticListener/" maker    \
                                  ".Data.SqlClient.WriteCommand" event ":-"
#define NT_SQL_NOTES(maker)                                                   \
    NT_SQL_NOTE(maker, "Before") "nt.Call=OperationId;nt.Sql=Command.CommandText" \
    NT_SQL_NOTE(maker, "After") "nt.Done=OperationId"                         \
    NT_SQL_NOTE(maker, "Error") "nt.Failed=OperationId"
#define NT_CALL_NOTES                                                         \
    NT_HTTP_NOTE("Request") "nt.Call=LoggingRequestId;nt.Verb=Request.Method;" \
        "nt.Host=Request.RequestUri.Authority;"                               \
        "nt.Path=Request.RequestUri.AbsolutePath\r\n"                         \
    NT_HTTP_NOTE("Response") "nt.Failed=LoggingRequestId;nt.Answer=Response.StatusCode" \
    NT_EF_NOTE("Executing") "nt.Outer=CommandId;nt.Sql=Command.CommandText"   \
    NT_EF_NOTE("Executed") "nt.Done=CommandId"                                \
    NT_EF_NOTE("Error") "nt.Failed=CommandId"                                 \
    NT_EF_NOTE("Canceled") "nt.Failed=CommandId"                              \
    NT_SQL_NOTES("Microsoft") NT_SQL_NOTES("System")

/* A format, for an ActivitySource that the user has named. Its tags may hold anything, so stay out. */
#define NT_ACTIVITY_NOTES                                                     \
    "[AS]%s/-Record:-nt.Call=SpanId;nt.Source=Source.Name;nt.Name=OperationName"
/* clang-format on */

/*
 * Values also come in other events than notes: in Npgsql's commands, the paths of requests and the
 * messages of exceptions. For those, it replaces the content of `payload` and returns true.
 */
bool nt_scrub_values(const nt_event *event, nt_buf *payload);

/* From here on an event is an NT_EVENT_DIAGNOSTIC, or for a call an NT_EVENT_COMMAND. */

bool nt_is_note(const nt_event *event);

/*
 * Replaces the content of `payload` with what a file may have of the event: shapes instead of SQL
 * and paths. It is empty if the file has no use for the event.
 */
void nt_scrub_note(const nt_event *event, nt_buf *payload);

/* Likewise with a note of our own: the request had waited that long before its start. */
void nt_write_queue_note(uint64_t nanoseconds, nt_buf *payload);

typedef enum {
    NT_CALL_NONE, /* it is about no call */
    NT_CALL_BEGINS,
    NT_CALL_ENDS,
    NT_CALL_FAILS
} nt_call_step;

typedef enum {
    NT_CALL_DATABASE,
    NT_CALL_HTTP,
    NT_CALL_ACTIVITY,
    NT_CALL_KIND_COUNT
} nt_call_kind;

typedef struct {
    nt_call_step step;
    uint64_t id;   /* the same at both ends; 0 if the driver gives none */
    bool is_outer; /* the driver beneath may tell of the same call next */
    nt_call_kind kind;
} nt_call_note;

/* Replaces the content of `shape`, which counts only if the call begins. */
nt_call_note nt_read_call_note(const nt_event *event, nt_buf *shape);

typedef struct {
    bool is_at_start;
    bool is_stream;       /* at its end: it was a WebSocket or an event stream */
    bool is_ok;           /* at its end: its status was 200 */
    bool owns_connection; /* by HTTP/1, so no other request shares it meanwhile */
    uint64_t queued;      /* nanoseconds, in one that nt_write_queue_note() has made */
    bool is_secure, asks_for_upgrade;
    char local_address[48], remote_address[48];
    uint16_t local_port, remote_port;
} nt_request_note;

/* If the note is scrubbed and has a route, that is appended to `route`, which may be NULL. */
nt_request_note nt_read_request_note(const nt_event *event, nt_buf *route);

#endif
