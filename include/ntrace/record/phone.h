/* Phones, emulators and simulators, whose runtimes speak the usual protocol over TCP. */
#ifndef NT_RECORD_PHONE_H
#define NT_RECORD_PHONE_H

#include "ntrace/record/config.h"

/* For an NT_OPT_CHOICE, which then gives a config's `phone`. */
#define NT_PHONE_CHOICES "android|android-emu|ios-sim|ios"

#define NT_APP_PORT "9000"    /* what an app is built to use */
#define NT_TUNNEL_PORT "9001" /* this machine's end of a tunnel to that */
#define NT_LOOPBACK "tcp://127.0.0.1:"

typedef struct {
    const char *address; /* ours */
    bool app_listens;
    const char *app_host; /* the address as the app sees it */
    const char *tunnel;   /* for record/tunnel.h, or NULL if the app needs none */
} nt_phone;

const nt_phone *nt_phone_of(const nt_record_config *config);

/* Adds the MSBuild properties that the app must be built with, each as NAME=VALUE. */
void nt_phone_properties(const nt_record_config *config, nt_strings *properties);

#endif
