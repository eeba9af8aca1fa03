/* Grafana Pyroscope's /ingest requests: their addresses, labels and default limits. */
#ifndef JL_CONTINUOUS_PYROSCOPE_H
#define JL_CONTINUOUS_PYROSCOPE_H

#include "continuous/protocol.h"

extern const struct jl_protocol jl_pyroscope_protocol;

#endif
