// All that is answered over HTTP. docs/http.md describes it.

#ifndef TENSORD_SERVER_FRONTENDS_HTTP_API_ROUTES_H_
#define TENSORD_SERVER_FRONTENDS_HTTP_API_ROUTES_H_

#include "server/frontends/http/transport/route.h"
#include "server/frontends/protocol/queries.h"
#include "server/frontends/protocol/shared_memory.h"
#include "server/serving/inference/service.h"
#include "server/serving/repository/repository.h"

namespace tensord::http {

// What the arguments refer to must outlive the routes, and the requests that
// they have taken.

// /metrics, /healthz and /readyz.
void AddProbeRoutes(Metrics& metrics, const protocol::ServerState& server,
                    Routes& routes);

// The Open Inference Protocol, under /v2.
void AddInferRoutes(const InferenceService& service,
                    protocol::SharedMemory& shared_memory, Routes& routes);
void AddMetadataRoutes(const InferenceService& service,
                       const protocol::ServerState& server, Routes& routes);
void AddControlRoutes(Repository& repository, bool allowed, Routes& routes);
void AddSharedMemoryRoutes(protocol::SharedMemory& shared_memory,
                           Routes& routes);

// OpenAI's /v1/embeddings and /v1/models.
void AddEmbeddingRoutes(const InferenceService& service, Routes& routes);

// Cohere's /v1/rerank and /v2/rerank.
void AddRerankRoutes(const InferenceService& service, Routes& routes);

inline constexpr const char* kModelPaths[] = {
    "/v2/models/{model}", "/v2/models/{model}/versions/{version}"};

}  // namespace tensord::http

#endif  // TENSORD_SERVER_FRONTENDS_HTTP_API_ROUTES_H_
