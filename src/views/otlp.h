/* OpenTelemetry's profiles, in the package v1development of opentelemetry-proto 1.11. */
#ifndef JL_VIEWS_OTLP_H
#define JL_VIEWS_OTLP_H

#include "base/buffer.h"
#include "profile/profile.h"
#include "support/pairs.h"

#define JL_OTLP_SERVICE "service.name"

struct jl_otlp {
    const struct jl_profile *profile;
    const struct jl_pairs *attributes; /* for every resource; they win over what the profile says */
    bool split_tiers;
};

/* Sets those of OTEL_RESOURCE_ATTRIBUTES and OTEL_SERVICE_NAME. Warns of one that is unusable. */
void jl_otlp_read_attributes(struct jl_pairs *attributes);

/*
 * A whole ProfilesData, which is also an ExportProfilesServiceRequest, for a run of the profile's
 * samples. It has a resource for each process, with a profile for each series.
 */
void jl_otlp_encode(const struct jl_otlp *otlp, size_t first, size_t count, struct jl_buffer *out);

#endif
