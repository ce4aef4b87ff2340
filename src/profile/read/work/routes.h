/*
 * Latency by route. The events have only a request's path, so its route is a guess: a part that
 * looks like an id is {id}, and past a number of different parts in one place the rest are *.
 */
#ifndef NT_PROFILE_READ_WORK_ROUTES_H
#define NT_PROFILE_READ_WORK_ROUTES_H

#include "ntrace/profile/requests.h"

/* {0} is empty. */
typedef struct {
    nt_pool prefixes; /* of routes; a route's number is that of its whole text */
    nt_map children;  /* by prefix: how many longer ones there are */
    struct nt_route_times *times;
    size_t count, capacity;
    nt_map indexes; /* by route: its place in `times` + 1 */
    nt_buf text;
} nt_routes;

uint32_t nt_route_of(nt_routes *routes, const char *request); /* of "GET /orders/17" */
void nt_routes_add(nt_routes *routes, uint32_t route, uint64_t duration);

/* Fills in the routes of `result`, and hands it the names, which the routes' numbers index. */
void nt_routes_close(nt_routes *routes, nt_requests *result);
void nt_routes_free(nt_routes *routes);

#endif
