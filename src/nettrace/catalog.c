#include "ntrace/nettrace/catalog.h"

#include <string.h>

#include "ntrace/base/text.h"

#define GC 0x1
#define BINDER 0x4
#define LOADER 0x8
#define JIT 0x10
#define JIT_OR_NGEN 0x30
#define JIT_TRACING 0x1000
#define CONTENTION 0x4000
#define EXCEPTION 0x8000
#define THREADING 0x10000
#define IL_MAP 0x20000
#define COMPILATION UINT64_C(0x1000000000)
#define ENTRY_POINTS UINT64_C(0x2000000000)
#define TYPE_LOADS UINT64_C(0x8000000000)
#define WAIT_HANDLES UINT64_C(0x40000000000)
#define ALLOCATION_SAMPLES UINT64_C(0x80000000000)

#define CLR "u16 ClrInstanceID"
#define METHOD_NAMES "str MethodNamespace,str MethodName,str MethodSignature,"
#define METHOD_CODE                                                                    \
    "hex MethodID,hex ModuleID,hex MethodStartAddress,u32 MethodSize,u32 MethodToken," \
    "u32 MethodFlags,"
#define METHOD METHOD_CODE CLR ",u64 ReJITID"
#define METHOD_VERBOSE METHOD_CODE METHOD_NAMES CLR ",u64 ReJITID"
#define METHOD_MAP "hex MethodID,u64 ReJITID,u8 MethodExtent,u16 CountOfMapEntries"
#define MODULE_PATHS "u32 ModuleFlags,u32 Reserved1,str ModuleILPath,str ModuleNativePath," CLR
#define MODULE                                                                            \
    "hex ModuleID,hex AssemblyID," MODULE_PATHS ",guid ManagedPdbSignature,"              \
    "u32 ManagedPdbAge,str ManagedPdbBuildPath,guid NativePdbSignature,u32 NativePdbAge," \
    "str NativePdbBuildPath"
#define DOMAIN_MODULE "hex ModuleID,hex AssemblyID,hex AppDomainID," MODULE_PATHS
#define ASSEMBLY                                                          \
    "hex AssemblyID,hex AppDomainID,hex BindingID,u32 AssemblyFlags,str " \
    "FullyQualifiedAssemblyName," CLR
#define DOMAIN_FIELDS "hex AppDomainID,u32 AppDomainFlags,str AppDomainName,u32 AppDomainIndex," CLR
#define RUNTIME                                                                                 \
    CLR ",u16 Sku,u16 BclMajorVersion,u16 BclMinorVersion,u16 BclBuildNumber,u16 BclQfeNumber," \
        "u16 VMMajorVersion,u16 VMMinorVersion,u16 VMBuildNumber,u16 VMQfeNumber,"              \
        "u32 StartupFlags,u8 StartupMode,str CommandLine,guid ComObjectGuid,str RuntimeDllPath"
#define HEAP_STATS                                                                           \
    "u64 GenerationSize0,u64 TotalPromotedSize0,u64 GenerationSize1,u64 TotalPromotedSize1," \
    "u64 GenerationSize2,u64 TotalPromotedSize2,u64 GenerationSize3,u64 TotalPromotedSize3," \
    "u64 FinalizationPromotedSize,u64 FinalizationPromotedCount,u32 PinnedObjectCount,"      \
    "u32 SinkBlockCount,u32 GCHandleCount," CLR ",u64 GenerationSize4,u64 TotalPromotedSize4"
#define SAMPLED_OBJECT \
    "ptr Address,ptr TypeID,u32 ObjectCountForTypeSample,u64 TotalSizeForTypeSample," CLR
#define NAMES_OF(role) "str " role "Namespace,str " role "Name,str " role "NameSignature,"
#define INLINING NAMES_OF("MethodBeingCompiled") NAMES_OF("Inliner") NAMES_OF("Inlinee")
#define HANDLER "hex EntryEIP,hex MethodID,str MethodName," CLR
#define WORKERS "u32 ActiveWorkerThreadCount,u32 RetiredWorkerThreadCount," CLR
#define THREAD                                                              \
    "hex ManagedThreadID,hex AppDomainID,u32 Flags,u32 ManagedThreadIndex," \
    "u32 OSThreadID," CLR
#define BINDING                                                      \
    CLR ",str AssemblyName,str AssemblyPath,str RequestingAssembly," \
        "str AssemblyLoadContext,str RequestingAssemblyLoadContext"

#define RT NT_RUNTIME_PROVIDER
#define RD NT_RUNDOWN_PROVIDER
#define OTHER NT_EVENT_OTHER

/* ntrace's own. A list of fields may end in a comma. */
#define WORD_bool "bool "
#define WORD_u32 "u32 "
#define WORD_u64 "u64 "
#define WORD_hex "hex "
#define WORD_tid "u64 "
#define WORD_str "str "
#define WORD_heap "str "
#define EVENT(id, Name, KIND, name, fields) \
    {NT_OWN_PROVIDER, id, #Name, 0, 4, NT_EVENT_##KIND, fields},
#define FIELD(type, Name, member) WORD_##type #Name ","
#define FLAGS(bits) "u32 Flags,"

const nt_known_event nt_known_events[] = {
    NT_OWN_EVENTS(EVENT, FIELD, FLAGS, NT_SKIP) /* first, and in the order of their kinds */

    {RT, 1, "GC/Start", GC, 4, NT_EVENT_GC_START,
     "u32 Count,u32 Depth,u32 Reason,u32 Type," CLR ",u64 ClientSequenceNumber"},
    {RT, 2, "GC/Stop", GC, 4, OTHER, "u32 Count,u32 Depth," CLR},
    {RT, 3, "GC/RestartEEStop", GC, 4, NT_EVENT_RESTART_END, CLR},
    {RT, 4, "GC/HeapStats", GC, 4, NT_EVENT_GC_HEAP_STATS, HEAP_STATS},
    {RT, 5, "GC/CreateSegment", GC, 4, OTHER, "hex Address,u64 Size,u32 Type," CLR},
    {RT, 6, "GC/FreeSegment", GC, 4, OTHER, "hex Address," CLR},
    {RT, 7, "GC/RestartEEStart", GC, 4, OTHER, CLR},
    {RT, 8, "GC/SuspendEEStop", GC, 4, OTHER, CLR},
    {RT, 9, "GC/SuspendEEStart", GC, 4, NT_EVENT_SUSPEND_BEGIN, "u32 Reason,u32 Count," CLR},
    {RT, 10, "GC/AllocationTick", GC, 5, NT_EVENT_ALLOCATION_TICK,
     "u32 AllocationAmount,u32 AllocationKind," CLR ",u64 AllocationAmount64,ptr TypeID,"
     "str TypeName,u32 HeapIndex,ptr Address,u64 ObjectSize"},
    {RT, 11, "GC/CreateConcurrentThread", GC | THREADING, 4, OTHER, CLR},
    {RT, 12, "GC/TerminateConcurrentThread", GC | THREADING, 4, OTHER, CLR},
    {RT, 13, "GC/FinalizersStop", GC, 4, OTHER, "u32 Count," CLR},
    {RT, 14, "GC/FinalizersStart", GC, 4, OTHER, CLR},
    {RT, 15, "Type/BulkType", 0x80000, 4, OTHER, "u32 Count," CLR},
    {RT, 20, "GC/SampledObjectAllocation", 0x200000, 4, OTHER, SAMPLED_OBJECT},
    {RT, 29, "GC/FinalizeObject", GC, 5, OTHER, "ptr TypeID,ptr ObjectID," CLR},
    {RT, 30, "GC/SetGCHandle", 0x2, 4, OTHER,
     "ptr HandleID,ptr ObjectID,u32 Kind,u32 Generation,hex AppDomainID," CLR},
    {RT, 31, "GC/DestoryGCHandle", 0x2, 4, OTHER, "ptr HandleID," CLR}, /* TraceEvent's spelling */
    {RT, 32, "GC/SampledObjectAllocation", 0x2000000, 4, OTHER, SAMPLED_OBJECT},
    {RT, 33, "GC/PinObjectAtGCTime", GC, 5, OTHER,
     "ptr HandleID,ptr ObjectID,u64 ObjectSize,str TypeName," CLR},
    {RT, 35, "GC/Triggered", GC, 4, OTHER, "u32 Reason," CLR},
    {RT, 50, "ThreadPoolWorkerThread/Start", THREADING, 4, OTHER, WORKERS},
    {RT, 51, "ThreadPoolWorkerThread/Stop", THREADING, 4, OTHER, WORKERS},
    {RT, 54, "ThreadPoolWorkerThreadAdjustment/Sample", THREADING, 4, OTHER, "f64 Throughput," CLR},
    {RT, 55, "ThreadPoolWorkerThreadAdjustment/Adjustment", THREADING, 4, NT_EVENT_POOL_ADJUSTMENT,
     "f64 AverageThroughput,u32 NewWorkerThreadCount,u32 Reason," CLR},
    {RT, 57, "ThreadPoolWorkerThread/Wait", THREADING, 4, OTHER, WORKERS},
    {RT, 58, "YieldProcessorMeasurement", THREADING, 4, OTHER,
     CLR ",f64 NsPerYield,f64 EstablishedNsPerYield"},
    {RT, 70, "Thread/Creating", THREADING, 4, OTHER, "ptr ID," CLR},
    {RT, 71, "Thread/Running", THREADING, 4, OTHER, "ptr ID," CLR},
    {RT, 72, "Method/MethodDetails", UINT64_C(0x4000000000), 4, OTHER,
     "hex MethodID,hex TypeID,u32 MethodToken,u32 TypeParameterCount,hex LoaderModuleID"},
    {RT, 73, "TypeLoad/Start", TYPE_LOADS, 4, OTHER, "u32 TypeLoadStartID," CLR},
    {RT, 74, "TypeLoad/Stop", TYPE_LOADS, 4, OTHER,
     "u32 TypeLoadStartID," CLR ",u16 LoadLevel,hex TypeID,str TypeName"},
    {RT, 80, "Exception/Start", EXCEPTION, 2, NT_EVENT_EXCEPTION,
     "str ExceptionType,str ExceptionMessage,ptr ExceptionEIP,i32 ExceptionHRESULT,"
     "u16 ExceptionFlags," CLR},
    {RT, 81, "Contention/Start", CONTENTION, 4, NT_EVENT_CONTENTION_START,
     "u8 ContentionFlags," CLR ",ptr LockID,ptr AssociatedObjectID,u64 LockOwnerThreadID"},
    {RT, 85, "AppDomainResourceManagement/ThreadCreated", THREADING | 0x800, 4, OTHER, THREAD},
    {RT, 86, "AppDomainResourceManagement/ThreadTerminated", THREADING | 0x800, 4, OTHER,
     "hex ManagedThreadID,hex AppDomainID," CLR},
    {RT, 90, "Contention/LockCreated", CONTENTION, 4, OTHER,
     "ptr LockID,ptr AssociatedObjectID," CLR},
    {RT, 91, "Contention/Stop", CONTENTION, 4, NT_EVENT_CONTENTION_STOP,
     "u8 ContentionFlags," CLR ",f64 DurationNs"},
    {RT, 141, "Method/Load", JIT_OR_NGEN, 4, OTHER, METHOD},
    {RT, 142, "Method/Unload", JIT_OR_NGEN, 4, OTHER, METHOD},
    {RT, 143, "Method/LoadVerbose", JIT, 5, NT_EVENT_METHOD_LOAD, METHOD_VERBOSE},
    {RT, 144, "Method/UnloadVerbose", JIT, 5, NT_EVENT_METHOD_UNLOAD, METHOD_VERBOSE},
    {RT, 145, "Method/JittingStarted", JIT, 5, OTHER,
     "hex MethodID,hex ModuleID,u32 MethodToken,u32 MethodILSize," METHOD_NAMES CLR},
    {RT, 146, "Method/MemoryAllocatedForJitCode", JIT, 5, OTHER,
     "hex MethodID,hex ModuleID,u64 JitHotCodeRequestSize,u64 JitRODataRequestSize,"
     "u64 AllocatedSizeForJitCode,u32 JitAllocFlag," CLR},
    {RT, 151, "Loader/DomainModuleLoad", LOADER, 4, OTHER, DOMAIN_MODULE},
    {RT, 152, "Loader/ModuleLoad", LOADER, 4, NT_EVENT_MODULE, MODULE},
    {RT, 153, "Loader/ModuleUnload", LOADER, 4, NT_EVENT_MODULE, MODULE},
    {RT, 154, "Loader/AssemblyLoad", LOADER, 4, OTHER, ASSEMBLY},
    {RT, 155, "Loader/AssemblyUnload", LOADER, 4, OTHER, ASSEMBLY},
    {RT, 156, "Loader/AppDomainLoad", LOADER, 4, OTHER, DOMAIN_FIELDS},
    {RT, 157, "Loader/AppDomainUnload", LOADER, 4, OTHER, DOMAIN_FIELDS},
    {RT, 159, "Method/R2RGetEntryPoint", ENTRY_POINTS, 4, NT_EVENT_METHOD_ENTRY,
     "hex MethodID," METHOD_NAMES "hex EntryPoint," CLR},
    {RT, 160, "Method/R2RGetEntryPointStart", ENTRY_POINTS, 4, OTHER, "hex MethodID," CLR},
    {RT, 185, "Method/InliningSucceeded", JIT_TRACING, 5, OTHER, INLINING CLR},
    {RT, 187, "Runtime/Start", 0, 4, NT_EVENT_RUNTIME_INFO, RUNTIME},
    {RT, 190, "Method/ILToNativeMap", IL_MAP, 5, NT_EVENT_IL_MAP, METHOD_MAP},
    {RT, 192, "Method/InliningFailed", JIT_TRACING, 5, OTHER,
     INLINING "bool FailAlways,str FailReason," CLR},
    {RT, 200, "GC/IncreaseMemoryPressure", GC, 5, OTHER, "u64 BytesAllocated," CLR},
    {RT, 201, "GC/DecreaseMemoryPressure", GC, 5, OTHER, "u64 BytesFreed," CLR},
    {RT, 202, "GC/MarkWithType", GC, 4, OTHER, "u32 HeapNum," CLR ",u32 Type,u64 Promoted"},
    {RT, 203, "GC/Join", GC, 5, OTHER, "u32 Heap,u32 JoinTime,u32 JoinType," CLR ",u32 GCID"},
    {RT, 204, "GC/PerHeapHistory", GC, 4, OTHER, CLR},
    {RT, 205, "GC/GlobalHeapHistory", GC, 4, OTHER,
     "u64 FinalYoungestDesired,i32 NumHeaps,u32 CondemnedGeneration,u32 Gen0ReductionCount,"
     "u32 Reason,u32 GlobalMechanisms," CLR ",u32 PauseMode,u32 MemoryPressure"},
    {RT, 250, "ExceptionCatch/Start", EXCEPTION, 4, OTHER, HANDLER},
    {RT, 251, "ExceptionCatch/Stop", EXCEPTION, 4, OTHER, ""},
    {RT, 252, "ExceptionFinally/Start", EXCEPTION, 4, OTHER, HANDLER},
    {RT, 253, "ExceptionFinally/Stop", EXCEPTION, 4, OTHER, ""},
    {RT, 254, "ExceptionFilter/Start", EXCEPTION, 4, OTHER, HANDLER},
    {RT, 255, "ExceptionFilter/Stop", EXCEPTION, 4, OTHER, ""},
    {RT, 256, "Exception/Stop", EXCEPTION, 4, OTHER, ""},
    {RT, 280, "TieredCompilation/Settings", COMPILATION, 4, OTHER, CLR ",u32 Flags"},
    {RT, 281, "TieredCompilation/Pause", COMPILATION, 4, OTHER, CLR},
    {RT, 282, "TieredCompilation/Resume", COMPILATION, 4, OTHER, CLR ",u32 NewMethodCount"},
    {RT, 283, "TieredCompilation/BackgroundJitStart", COMPILATION, 4, OTHER,
     CLR ",u32 PendingMethodCount"},
    {RT, 284, "TieredCompilation/BackgroundJitStop", COMPILATION, 4, OTHER,
     CLR ",u32 PendingMethodCount,u32 JittedMethodCount"},
    {RT, 290, "AssemblyLoader/Start", BINDER, 4, OTHER, BINDING},
    {RT, 291, "AssemblyLoader/Stop", BINDER, 4, OTHER,
     BINDING ",bool Success,str ResultAssemblyName,str ResultAssemblyPath,bool Cached"},
    {RT, 292, "AssemblyLoader/ResolutionAttempted", BINDER, 4, OTHER,
     CLR ",str AssemblyName,u16 Stage,str AssemblyLoadContext,u16 Result,str ResultAssemblyName,"
         "str ResultAssemblyPath,str ErrorMessage"},
    {RT, 296, "AssemblyLoader/KnownPathProbed", BINDER, 4, OTHER,
     CLR ",str FilePath,u16 Source,i32 Result"},
    {RT, 301, "WaitHandleWait/Start", WAIT_HANDLES, 5, OTHER,
     "u8 WaitSource,ptr AssociatedObjectID," CLR},
    {RT, 302, "WaitHandleWait/Stop", WAIT_HANDLES, 5, OTHER, CLR},
    {RT, 303, "AllocationSampling", ALLOCATION_SAMPLES, 4, NT_EVENT_ALLOCATION_SAMPLE,
     "u32 AllocationKind," CLR ",ptr TypeID,str TypeName,ptr Address,u64 ObjectSize,"
     "u64 SampledByteOffset"},

    {RD, 10, "GC/SettingsRundown", GC, 4, OTHER,
     "u64 HardLimit,u64 LOHThreshold,u64 PhysicalMemoryConfig,u64 Gen0MinBudgetConfig,"
     "u64 Gen0MaxBudgetConfig,u32 HighMemPercentConfig,u32 BitSettings," CLR},
    {RD, 142, "Method/DCStop", JIT_OR_NGEN, 4, OTHER, METHOD},
    {RD, 143, "Method/DCStartVerbose", JIT_OR_NGEN, 5, NT_EVENT_METHOD_RUNDOWN, METHOD_VERBOSE, 1},
    {RD, 144, "Method/DCStopVerbose", JIT_OR_NGEN, 5, NT_EVENT_METHOD_RUNDOWN, METHOD_VERBOSE},
    {RD, 146, "Method/DCStopComplete", 0, 4, NT_EVENT_RUNDOWN_END, CLR},
    {RD, 148, "Method/DCStopInit", 0, 4, NT_EVENT_RUNDOWN_BEGIN, CLR},
    {RD, 149, "Method/ILToNativeMapDCStart", IL_MAP, 5, NT_EVENT_IL_MAP, METHOD_MAP},
    {RD, 150, "Method/ILToNativeMapDCStop", IL_MAP, 5, NT_EVENT_IL_MAP, METHOD_MAP},
    {RD, 152, "Loader/DomainModuleDCStop", LOADER, 4, OTHER, DOMAIN_MODULE},
    {RD, 153, "Loader/ModuleDCStart", LOADER, 4, NT_EVENT_MODULE, MODULE},
    {RD, 154, "Loader/ModuleDCStop", LOADER, 4, NT_EVENT_MODULE, MODULE},
    {RD, 156, "Loader/AssemblyDCStop", LOADER, 4, OTHER, ASSEMBLY},
    {RD, 158, "Loader/AppDomainDCStop", LOADER, 4, OTHER, DOMAIN_FIELDS},
    {RD, 159, "Loader/ThreadDCStop", THREADING | 0x800, 4, OTHER, THREAD},
    {RD, 187, "Runtime/Start", 0, 4, NT_EVENT_RUNTIME_INFO, RUNTIME},

    /* Were this a rundown's event, TraceEvent would put the module's name in lower case. */
    {NT_OWN_PROVIDER, NT_MODULE_EVENT_ID, "Module", 0, 4, NT_EVENT_MODULE, MODULE, 2},
    {NT_SAMPLE_PROVIDER, 0, "Thread/Sample", 0, 4, NT_EVENT_SAMPLE, "u32 Type"},
    {NT_EVENTPIPE_PROVIDER, 1, "ProcessInfo", 0, 0, NT_EVENT_PROCESS_INFO,
     "str CommandLine,str OSInformation,str ArchInformation", 1},
    {NULL},
};

static bool same_event_name(const char *a, const char *b)
{
    for (;; a++, b++) {
        a += *a == '/';
        b += *b == '/';
        if (nt_lower(*a) != nt_lower(*b))
            return false;
        if (!*a)
            return true;
    }
}

const nt_known_event *nt_own_event_type(nt_event_kind kind)
{
    return &nt_known_events[kind - NT_EVENT_MARK];
}

const nt_known_event *nt_known_event_by_id(const char *provider, uint32_t id)
{
    for (const nt_known_event *known = nt_known_events; known->provider; known++)
        if (known->id == id && nt_same_word(known->provider, provider))
            return known;
    return NULL;
}

const nt_known_event *nt_known_event_by_name(const char *provider, const char *name)
{
    for (const nt_known_event *known = nt_known_events; known->provider; known++)
        if (same_event_name(known->name, name) && nt_same_word(known->provider, provider))
            return known;
    return NULL;
}

bool nt_known_event_next_field(const char **list, nt_field *field, nt_buf *name)
{
    static const struct {
        const char *word;
        nt_field_type type;
    } words[] = {{"u8 ", NT_FIELD_U8},       {"u16 ", NT_FIELD_U16},    {"u32 ", NT_FIELD_U32},
                 {"u64 ", NT_FIELD_U64},     {"i32 ", NT_FIELD_I32},    {"f64 ", NT_FIELD_F64},
                 {"str ", NT_FIELD_STRING},  {"guid ", NT_FIELD_GUID},  {"bool ", NT_FIELD_BOOL32},
                 {"ptr ", NT_FIELD_POINTER}, {"hex ", NT_FIELD_ADDRESS}};

    for (size_t i = 0; i < NT_COUNT(words); i++) {
        const char *rest = nt_skip_prefix(*list, words[i].word);
        size_t length = rest ? strcspn(rest, ",") : 0;

        if (!rest)
            continue;
        nt_buf_resize(name, 0);
        nt_buf_add(name, rest, length);
        *field = (nt_field){.name = name->data, .type = words[i].type, .span = 1};
        *list = rest + length + (rest[length] == ',');
        return true;
    }
    return false;
}

bool nt_known_event_has_field(const nt_known_event *known, const char *name)
{
    const char *list = known->fields;
    nt_buf text = {0};
    bool found = false;
    nt_field field;

    while (!found && nt_known_event_next_field(&list, &field, &text))
        found = nt_same_word(field.name, name);
    nt_buf_free(&text);
    return found;
}

bool nt_event_is_named(const nt_event_type *type, const char *name)
{
    return same_event_name(type->name, name) || same_event_name(type->display_name, name);
}
