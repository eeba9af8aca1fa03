/* What proves to a server who is pushing. It is never taken from the command line. */
#ifndef JL_CONTINUOUS_CREDENTIALS_H
#define JL_CONTINUOUS_CREDENTIALS_H

#include "support/message.h"

enum jl_credential {
    JL_PUSH_TOKEN,
    JL_PUSH_USER,
    JL_PUSH_PASSWORD,
    JL_PUSH_TENANT,
    JL_PUSH_HEADERS,
    JL_CREDENTIAL_COUNT
};

struct jl_credentials {
    char *values[JL_CREDENTIAL_COUNT]; /* clean text, or NULL */
};

/*
 * Reads JITLENS_PUSH_TOKEN and the rest from the environment and then, if path is not NULL, from
 * that file's NAME=VALUE lines. Takes them out of the environment, so that the profiled command
 * does not get them. Deinit also after a failure.
 */
bool jl_credentials_load(struct jl_credentials *credentials, const char *path,
                         struct jl_error *error);
void jl_credentials_deinit(struct jl_credentials *credentials);

#endif
