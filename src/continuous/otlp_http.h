/* OTLP over HTTP: its OTEL_EXPORTER_OTLP_* variables, its requests and its answers. */
#ifndef JL_CONTINUOUS_OTLP_HTTP_H
#define JL_CONTINUOUS_OTLP_HTTP_H

#include "continuous/protocol.h"

extern const struct jl_protocol jl_otlp_protocol;

/* Whether the value of --push asks for it: "otlp", "otlp:URL", or a URL with OTLP's path. */
bool jl_is_otlp_server(const char *server);

#endif
