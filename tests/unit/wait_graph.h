/* Writes the graph of an inspection by hand. */
#ifndef NT_TESTS_WAIT_GRAPH_H
#define NT_TESTS_WAIT_GRAPH_H

#include "ntrace/base/text.h"
#include "ntrace/diagnose/findings.h"

enum {
    PID = 100
};

static nt_inspection graph;
static nt_findings findings;
static nt_buf text;

static inline int forget(void **state)
{
    (void)state;
    nt_inspection_free(&graph);
    nt_findings_free(&findings);
    nt_buf_free(&text);
    graph.pid = PID;
    return 0;
}

/* A method of the user's has a line, and one of the framework's has none. */
static inline uint32_t frame(const char *name, uint32_t line)
{
    nt_function function = {name, name, "M", line ? NT_ORIGIN_APPLICATION : NT_ORIGIN_FRAMEWORK};

    function.roles = nt_roles_of_function(&function);
    return nt_frame_with_lines(&graph.frames, nt_frame_add(&graph.frames, &function),
                               (nt_source_lines){line ? "/src/A.cs" : NULL, line, line});
}

static inline uint32_t thread(uint64_t id, const char *method, uint32_t line)
{
    uint32_t calls[] = {frame("Inner.Wait", 0), frame("Outer.Call", 0), frame(method, line)};

    return nt_node_add(&graph, (nt_node){NT_NODE_THREAD, 0, id, 7, .stack = {calls, 3}});
}

static inline uint32_t await(const char *method, uint32_t line)
{
    uint32_t call = frame(method, line);

    return nt_node_add(&graph,
                       (nt_node){NT_NODE_AWAIT, 0, 1000 + graph.count, .stack = {&call, 1}});
}

static inline uint32_t thing(nt_node_kind kind, uint64_t id, const char *label)
{
    return nt_node_add(&graph, (nt_node){kind, 0, id, kind == NT_NODE_PROCESS, label});
}

static inline void link_all(const uint32_t *nodes, size_t count)
{
    for (size_t i = 1; i < count; i++)
        nt_edge_add(&graph, nodes[i - 1], nodes[i]);
}

#define LINK(...)                               \
    do {                                        \
        const uint32_t nodes[] = {__VA_ARGS__}; \
        link_all(nodes, NT_COUNT(nodes));       \
    } while (0)

static inline size_t find(void)
{
    nt_findings_free(&findings);
    findings = nt_findings_of(&graph);
    return findings.count;
}

static inline size_t find_after(uint64_t steady)
{
    for (size_t i = 0; i < graph.count; i++)
        graph.nodes[i].steady = steady;
    return find();
}

#endif
