/* The recorder's side of the control protocol, for the front and for commands such as `stop`. */
#ifndef NT_RECORD_SERVICE_H
#define NT_RECORD_SERVICE_H

#include "ntrace/record/recorder.h"

typedef struct nt_service nt_service;

nt_service *nt_service_new(nt_recorder *recorder, uv_file front);
void nt_service_free(nt_service *service);

int nt_service_listen(nt_service *service, const char *address, nt_error *error);

/* Takes `message`. */
void nt_service_tell_front(nt_service *service, cJSON *message);

/* Answers the clients whose wait is over. Once the session has ended, sends them all away. */
void nt_service_review(nt_service *service);

#endif
