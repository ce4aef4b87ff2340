/* All that we know of the runtime's private structures by number rather than by name. */
#ifndef NT_INSPECT_CLR_LAYOUT_H
#define NT_INSPECT_CLR_LAYOUT_H

#include <stdint.h>

/*
 * Where the runtime keeps things, on Linux for x64. Each row has the name that a descriptor gives
 * the field, and what holds without one on .NET 8, 9, 10 and 11. A 0 among other numbers is a field
 * that this version describes, or does not have.
 */
/* clang-format off */
#define NT_CLR_LAYOUT(X) \
    X(table_size,           "MethodTable.BaseSize",                   4,    4,    4,    4) \
    X(table_flags2,         "MethodTable.MTFlags2",                   8,    8,    8,    8) \
    X(table_virtuals,       "MethodTable.NumVirtuals",               12,   12,   12,   12) \
    X(table_parent,         "MethodTable.ParentMethodTable",         16,   16,   16,   16) \
    X(table_module,         "MethodTable.Module",                    24,   24,   24,   24) \
    X(table_class,          "MethodTable.EEClassOrCanonMT",          40,   40,   40,   40) \
    X(table_arguments,      "MethodTable.PerInstInfo",               48,   48,   48,   48) \
    X(table_end,            "MethodTable.!",                         64,   64,   64,   64) \
    X(table_row_shift,      "",                                      16,    8,    8,    8) \
    X(table_unloading_bit,  "",                                      28,   21,   21,   21) \
    X(class_table,          "EEClass.MethodTable",                   16,   16,   16,   16) \
    X(class_fields,         "EEClass.FieldDescList",                 24,   24,   24,   24) \
    X(class_field_count,    "EEClass.NumInstanceFields",             56,   50,   50,   50) \
    X(field_row,            "FieldDesc.DWord1",                       8,    8,    8,    8) \
    X(field_place,          "FieldDesc.DWord2",                      12,   12,   12,   12) \
    X(field_end,            "FieldDesc.!",                           16,   16,   16,   16) \
    X(pointer_target,       "ParamTypeDesc.TypeArg",                 16,   16,   16,   16) \
    X(method_row,           "MethodDesc.Flags3AndTokenRemainder",     0,    0,    0,    0) \
    X(method_index,         "MethodDesc.ChunkIndex",                  2,    2,    2,    2) \
    X(method_flags,         "MethodDesc.Flags",                       6,    6,    6,    6) \
    X(method_tiered_bit,    "",                                      15,   15,   15,   15) \
    X(method_signature,     "StoredSigMethodDesc.Sig",                8,   16,   16,   16) \
    X(method_signature_size,"StoredSigMethodDesc.cSig",              16,   24,   24,   24) \
    X(method_name,          "DynamicMethodDesc.MethodName",          24,   32,   32,   32) \
    X(chunk_table,          "MethodDescChunk.MethodTable",            0,    0,    0,    0) \
    X(chunk_row,            "MethodDescChunk.FlagsAndTokenRange",    18,   18,   18,   18) \
    X(chunk_end,            "MethodDescChunk.!",                     24,   24,   24,   24) \
    X(domain_assemblies,    "AppDomain.DomainAssemblyList",        2544, 1824,  576,  576) \
    X(assembly_module,      "Assembly.Module",                       24,   16,   16,   16) \
    X(module_name,          "Module.SimpleName",                    264,  264,  192,  192) \
    X(module_file,          "Module.PEAssembly",                    272,  280,  216,  216) \
    X(module_types,         "Module.TypeDefToMethodTableMap",       752,  624,  416,  416) \
    X(module_precompiled,   "Module.ReadyToRunInfo",               1152,  984,  704,  704) \
    X(file_image,           "PEAssembly.PEImage",                     8,    8,    8,    8) \
    X(image_path,           "",                                      16,   16,   16,   16) \
    X(image_layout,         "PEImage.LoadedImageLayout",            120,  120,  128,  128) \
    X(layout_base,          "PEImageLayout.Base",                     8,    8,    8,   16) \
    X(layout_size,          "PEImageLayout.Size",                    16,   16,   16,   24) \
    X(layout_flags,         "PEImageLayout.Flags",                   20,   20,   20,   28) \
    X(map_items,            "ModuleLookupMap.TableData",              8,    8,    8,    8) \
    X(map_count,            "ModuleLookupMap.Count",                 16,   16,   16,   16) \
    X(fragment_begin,       "RangeSectionFragment.RangeBegin",        8,    8,    8,    8) \
    X(fragment_end,         "RangeSectionFragment.RangeEndOpen",     16,   16,   16,   16) \
    X(fragment_range,       "RangeSectionFragment.RangeSection",     24,   24,   24,   24) \
    X(range_module,         "RangeSection.R2RModule",                32,   32,   32,   32) \
    X(range_heap,           "RangeSection.HeapList",                 40,   40,   40,   40) \
    X(heap_base,            "CodeHeapListNode.MapBase",              32,   32,   32,   32) \
    X(heap_map,             "CodeHeapListNode.HeaderMap",            40,   40,   40,   40) \
    X(code_debug_info,      "RealCodeHeader.DebugInfo",               0,    0,    0,    0) \
    X(code_method,          "RealCodeHeader.MethodDesc",             24,   24,   24,   24) \
    X(code_part_count,      "RealCodeHeader.NumUnwindInfos",         32,   32,   32,   32) \
    X(code_parts,           "RealCodeHeader.UnwindInfos",            36,   36,   36,   36) \
    X(patchpoints_count,    "PatchpointInfo.LocalCount",              8,    8,   16,   16) \
    X(patchpoints_end,      "PatchpointInfo.!",                      32,   32,   40,   56) \
    X(bounds_flag_bits,     "",                                       0,    0,    2,    3) \
    X(precompiled_header,   "ReadyToRunInfo.ReadyToRunHeader",       16,   16,   16,   16) \
    X(precompiled_whole,    "ReadyToRunInfo.CompositeInfo",          40,   40,   40,   40) \
    X(precompiled_methods,  "ReadyToRunInfo.EntryPointToMethodDescMap", 432, 432, 360, 376) \
    X(hash_buckets,         "HashMap.Buckets",                       16,   16,   16,   16) \
    X(store_first_thread,   "ThreadStore.FirstThreadLink",          160,    0,    0,    0) \
    X(first_to_lock_holder, "",                                      64,   64,   64,   48) \
    X(thread_next,          "Thread.LinkNext",                      232,    0,    0,    0) \
    X(thread_system_id,     "Thread.OSId",                          424,    0,    0,    0) \
    X(thread_managed_id,    "Thread.Id",                             32,    0,    0,    0) \
    X(thread_state,         "Thread.State",                           8,    0,    0,    0) \
    X(thread_is_cooperative,"Thread.PreemptiveGCDisabled",           12,    0,    0,    0) \
    X(thread_frame,         "Thread.Frame",                          16,    8,    0,    0) \
    X(native_call_sp,       "InlinedCallFrame.CallSiteSP",           24,   24,   24,   24) \
    X(native_call_return,   "InlinedCallFrame.CallerReturnAddress",  32,   32,   32,   32) \
    X(native_call_fp,       "InlinedCallFrame.CalleeSavedFP",        40,   40,   40,   40) \
    X(thread_object,        "Thread.ExposedObject",                 432,  304,  304,    0) \
    X(thread_last_thrown,   "Thread.LastThrownObject",                0,    0,    0,    0) \
    X(thread_statics,       "Thread.ThreadLocalDataPtr",           1080,  928,    0,    0) \
    X(wait_thread,          "",                                      24,   24,   16,    0) \
    X(wait_object,          "",                                      48,   48,   40,    0) \
    X(waited_holder,        "",                                      56,   56,   40,    0) \
    X(sync_block_count,     "SyncBlockCache.FreeSyncTableIndex",      0,    0,    0,    0)

/* Where Windows differs: its locks are smaller, and it has fields for COM. */
#define NT_CLR_WINDOWS_LAYOUT(X) \
    X(class_field_count,     72,   66,    0,    0) \
    X(domain_assemblies,   1208,  776,    0,  408) \
    X(module_name,          168,  168,  168,    0) \
    X(module_file,          176,  184,    0,    0) \
    X(module_types,         368,    0,    0,    0) \
    X(module_precompiled,   672,  600,    0,    0) \
    X(precompiled_methods,  336,  336,    0,    0) \
    X(store_first_thread,    64,    0,    0,    0) \
    X(thread_next,          248,    0,    0,    0) \
    X(thread_system_id,     440,    0,    0,    0) \
    X(thread_object,        448,  312,  312,    0) \
    X(thread_last_thrown,   480,    0,    0,    0) \
    X(thread_statics,      1120,  928,    0,    0)
/* clang-format on */

typedef struct {
#define NT_LAYOUT_MEMBER(member, ...) uint32_t member;
    NT_CLR_LAYOUT(NT_LAYOUT_MEMBER)
#undef NT_LAYOUT_MEMBER
} nt_clr_layout;

/* X(VARIABLE, its name in a descriptor, its slot in .NET 8's table for debuggers or 0) */
/* clang-format off */
#define NT_CLR_VARIABLES(X)                     \
    X(THREAD_STORE,      "ThreadStore",     16) \
    X(FINALIZER_THREAD,  "FinalizerThread", 17) \
    X(SUSPENDING_THREAD, "GCThread",        18) \
    X(SYNC_TABLE,        "SyncTableEntries", 0) \
    X(SYNC_CACHE,        "SyncBlockCache",   0)
/* clang-format on */

typedef enum {
#define X(VARIABLE, ...) NT_##VARIABLE,
    NT_CLR_VARIABLES(X)
#undef X
    NT_VARIABLE_COUNT
} nt_clr_variable;

#endif
