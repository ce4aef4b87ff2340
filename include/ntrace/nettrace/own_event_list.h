/*
 * The events that ntrace adds to a trace. Their kinds, structs, metadata, encoder and decoder all
 * come from this list. docs/file-format.md says what each field means. Files are read for ever, so
 * a field is only ever appended, and an id is never reused.
 *
 *     EVENT(id, name in the file, KIND, name in C, fields)
 *     FIELD(type, name in the file, member)
 *     FLAGS(bits) is a u32 `Flags`, and each BIT(mask, member) of it a bool
 *
 * The types are the catalog's, and two more. `heap` is a `str` that the struct's holder frees.
 * `tid` is the thread that the event is about: see NT_THREADLESS.
 */
#ifndef NT_NETTRACE_OWN_EVENT_LIST_H
#define NT_NETTRACE_OWN_EVENT_LIST_H

#define NT_MODULE_EVENT_ID 21 /* which has the runtime's layout, and so is not in the list */

/* clang-format off */
#define NT_OWN_EVENTS(EVENT, FIELD, FLAGS, BIT)                                                    \
    EVENT(1, Mark, MARK, mark,                                                                     \
          FIELD(str, Label, label))                                                                \
    EVENT(2, Seal, SEAL, seal_note,                                                                \
          FIELD(str, Reason, reason)                                                               \
          FIELD(u32, MethodsAdded, methods_added)                                                  \
          FIELD(str, NtraceVersion, version))                                                      \
    EVENT(3, MethodLifetime, METHOD_LIFETIME, method_lifetime,                                     \
          FIELD(hex, MethodID, method_id)                                                          \
          FIELD(hex, MethodStartAddress, start)                                                    \
          FIELD(u64, LoadTicks, loaded)                                                            \
          FIELD(u64, UnloadTicks, unloaded))                                                       \
    EVENT(4, CpuSample, CPU_SAMPLE, cpu_sample,                                                    \
          FIELD(u64, WeightNs, weight)                                                             \
          FLAGS(BIT(1, is_cut))) /* the stack does not reach the thread's root */                  \
    EVENT(5, NativeSymbol, NATIVE_SYMBOL, native_symbol,                                           \
          FIELD(hex, StartAddress, start)                                                          \
          FIELD(u32, Size, size)                                                                   \
          FLAGS(BIT(1, is_kernel) BIT(2, is_unloaded))                                             \
          FIELD(str, Name, name)                                                                   \
          FIELD(str, Module, module))                                                              \
    EVENT(6, ThreadTime, THREAD_TIME, thread_time, /* since the thread's previous one */           \
          FIELD(u64, UserNs, user)                                                                 \
          FIELD(u64, KernelNs, kernel)                                                             \
          FIELD(u64, QueuedNs, queued) /* it was ready to run, and waited for a CPU */             \
          FIELD(tid, ThreadId, thread))                                                            \
    EVENT(7, ThreadName, THREAD_NAME, thread_name,                                                 \
          FIELD(str, Name, name)                                                                   \
          FIELD(tid, ThreadId, thread))                                                            \
    EVENT(8, Sampling, SAMPLING, sampling, /* a file's last one counts */                          \
          FIELD(u64, ThreadIntervalNs, thread_interval) /* 0 without thread samples */             \
          FIELD(u64, CpuIntervalNs, cpu_interval)       /* 0 without CPU samples */                \
          FIELD(bool, KernelFrames, has_kernel_frames)                                             \
          FIELD(str, Advice, advice)                                                               \
          FLAGS(BIT(1, is_by_interrupts)))                                                         \
    EVENT(9, SamplesLost, SAMPLES_LOST, samples_lost,                                              \
          FIELD(u64, Count, count)                                                                 \
          FIELD(u64, WeightNs, weight))                                                            \
    EVENT(10, SourceLine, SOURCE_LINE, source_line,                                                \
          FIELD(hex, MethodID, method_id)                                                          \
          FIELD(hex, StartAddress, start)                                                          \
          FIELD(u32, Size, size)                                                                   \
          FIELD(u32, Line, line)                                                                   \
          FIELD(u32, LastLine, last_line)                                                          \
          FLAGS(BIT(1, is_approximate))                                                            \
          FIELD(str, File, file)                                                                   \
          FIELD(str, Problem, problem)) /* instead of the rest: why a module has no lines */       \
    EVENT(11, TestMethod, TEST_METHOD, test_body, /* a test began with its first body */           \
          FIELD(hex, MethodID, method_id)                                                          \
          FIELD(hex, MethodStartAddress, start)                                                    \
          FIELD(u64, CompiledTicks, compiled)                                                      \
          FLAGS(BIT(1, is_state_machine))                                                          \
          FIELD(str, TestType, type)                                                               \
          FIELD(str, TestName, name))                                                              \
    EVENT(12, Process, PROCESS, job_process,                                                       \
          FIELD(u32, Pid, pid)                                                                     \
          FIELD(u32, ParentPid, parent)                                                            \
          FIELD(u32, Flags, flags) /* job_events.h has these, and the endings */                   \
          FIELD(u32, Ending, ending)                                                               \
          FIELD(u32, Code, code)                                                                   \
          FIELD(u64, StartMs, start_time) /* since 1970; with `pid`, the same in every trace */    \
          FIELD(u64, EndMs, end_time)     /* while it runs, when it was last seen */               \
          FIELD(u64, CpuNs, cpu)          /* without its children's */                             \
          FIELD(u64, IdleNs, idle)        /* for how long it has used next to no CPU */            \
          FIELD(u64, PeakBytes, peak_memory)                                                       \
          FIELD(u64, Bytes, memory)                                                                \
          FIELD(u64, LimitBytes, memory_limit) /* of its control group; 0 if it has none */        \
          FIELD(heap, Name, name)                                                                  \
          FIELD(heap, CommandLine, command))                                                       \
    EVENT(13, Crash, CRASH, crash,                                                                 \
          FIELD(heap, Signal, signal) /* "SIGSEGV"; empty for a managed exception */               \
          FIELD(heap, ExceptionType, exception_type)                                               \
          FIELD(heap, Note, note) /* what was wrong with the crash report */                       \
          FIELD(tid, ThreadId, thread))                                                            \
    EVENT(14, CrashFrame, CRASH_FRAME, crash_frame, /* after Crash, the innermost first */         \
          FLAGS(BIT(1, is_managed) BIT(2, is_test) BIT(4, is_approximate))                         \
          FIELD(u32, Line, line)                                                                   \
          FIELD(u32, Repeats, repeats) /* above 0 in a cycle of frames that recursed */            \
          FIELD(heap, Module, module)                                                              \
          FIELD(heap, Method, method)                                                              \
          FIELD(heap, File, file)                                                                  \
          FIELD(tid, ThreadId, thread))                                                            \
    EVENT(15, Recording, RECORDING, recording_note,                                                \
          FIELD(str, Kinds, kinds)                                                                 \
          FIELD(str, IgnoredRequests, ignored_requests))                                           \
    EVENT(16, Trigger, TRIGGER, trigger_note,                                                      \
          FIELD(u64, FromNs, from)                                                                 \
          FIELD(u64, FiredNs, fired)                                                               \
          FIELD(str, Condition, condition)                                                         \
          FIELD(str, What, what))                                                                  \
    EVENT(17, AotProgram, AOT_PROGRAM, aot_note,                                                   \
          FIELD(hex, CodeAddress, start)                                                           \
          FIELD(u64, CodeSize, size)                                                               \
          FIELD(str, Path, path)                                                                   \
          FIELD(str, BuildId, build_id))                                                           \
    EVENT(18, Stream, STREAM, stream_note, /* an open request seems to be one */                   \
          FIELD(hex, Activity, activity))                                                          \
    EVENT(19, ModuleOwner, MODULE_OWNER, module_owner,                                             \
          FLAGS(BIT(1, is_own)) /* it was built with the job; otherwise it is a package's */       \
          FIELD(str, Module, module))                                                              \
    EVENT(20, Inspection, INSPECTION, inspection_part,                                             \
          FIELD(u32, Part, number) /* from 0 */                                                    \
          FLAGS(BIT(1, is_last))                                                                   \
          FIELD(str, Json, json))                                                                  \
    EVENT(22, Inlinee, INLINEE, inlinee,                                                           \
          FIELD(hex, InlineeID, id)                                                                \
          FIELD(str, Module, module)                                                               \
          FIELD(str, Type, type)                                                                   \
          FIELD(str, Name, name)                                                                   \
          FIELD(str, Signature, signature))                                                        \
    EVENT(23, InlinedCode, INLINED_CODE, inlined_code, /* one for each call that leads to it */    \
          FIELD(hex, MethodID, method_id)                                                          \
          FIELD(hex, StartAddress, start)                                                          \
          FIELD(u32, Size, size)                                                                   \
          FIELD(u32, Depth, depth) /* 0 is the compiled method itself */                           \
          FIELD(hex, InlineeID, inlinee)                                                           \
          FIELD(u32, Line, line)                                                                   \
          FIELD(u32, LastLine, last_line)                                                          \
          FLAGS(BIT(1, is_approximate))                                                            \
          FIELD(str, File, file))                                                                  \
    EVENT(24, Invoker, INVOKER, invoker, /* generated code, and the one method that it is for */   \
          FIELD(hex, MethodID, method_id)                                                          \
          FIELD(hex, MethodStartAddress, start)                                                    \
          FIELD(hex, InlineeID, target))                                                           \
    EVENT(25, Heap, HEAP, heap_facts, /* its types follow, and then its steps */                   \
          FIELD(u64, PauseNs, pause)                                                               \
          FIELD(u64, ResidentBytes, resident)   /* just before; 0 if it is not known */            \
          FIELD(u64, CommittedBytes, committed) /* by the GC; likewise */                          \
          FIELD(u32, TypeCount, type_count)                                                        \
          FIELD(u32, StepCount, step_count)                                                        \
          FLAGS(BIT(1, is_partial) BIT(2, is_unread))) /* the latter: the process's memory */      \
    EVENT(26, LiveType, LIVE_TYPE, live_type,                                                      \
          FIELD(u64, Count, count)                                                                 \
          FIELD(u64, Bytes, bytes)                                                                 \
          FIELD(u64, RetainedBytes, retained)                                                      \
          FLAGS(BIT(1, is_own) BIT(2, is_packages) BIT(4, is_generated))                           \
          FIELD(heap, Name, name)                                                                  \
          FIELD(heap, Label, label))                                                               \
    EVENT(27, HeapStep, HEAP_STEP, heap_step,                                                      \
          FIELD(u32, Parent, parent)                                                               \
          FIELD(u32, Type, type)                                                                   \
          FIELD(u64, Count, count)                                                                 \
          FIELD(u64, Bytes, bytes) /* with what they hold that has no step of its own */           \
          FIELD(u64, RetainedBytes, retained)                                                      \
          FIELD(u32, Also, also) /* another step that holds most of them, or 0 */                  \
          FIELD(heap, Field, field)) /* of the parent's type, or empty */
/* clang-format on */

#define NT_SKIP(...) /* for a part of the list that is not wanted */

#endif
