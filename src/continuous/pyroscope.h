/* Grafana Pyroscope's /ingest requests: their addresses, labels and default limits. */
#ifndef JL_CONTINUOUS_PYROSCOPE_H
#define JL_CONTINUOUS_PYROSCOPE_H

#include "continuous/spool.h"
#include "support/clock.h"
#include "views/filter.h"

/* By default the server refuses a profile that began longer ago than this. */
#define JL_PYROSCOPE_OLDEST (3600 * JL_SECOND)
#define JL_PYROSCOPE_BYTES_A_SECOND (4 << 20) /* not compressed */

/* Each result is the caller's to free, or NULL on failure. */
char *jl_pyroscope_url(const char *server, struct jl_error *error);

/* The start of every query. A label is NAME=VALUE. Characters that a service cannot hold become _.
 */
char *jl_pyroscope_query(const char *service, const struct jl_words *labels,
                         struct jl_error *error);

/* Adds a profile to the spool, as many requests as the limits call for. */
void jl_pyroscope_spool(struct jl_spool *spool, const char *query,
                        const struct jl_profile *profile);

/* Whether an answer means that the same request can never succeed. */
bool jl_pyroscope_refuses_for_good(long status, const char *text);

#endif
