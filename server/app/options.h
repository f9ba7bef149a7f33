// Everything that the flags decide. docs/configuration.md explains them.

#ifndef TENSORD_SERVER_APP_OPTIONS_H_
#define TENSORD_SERVER_APP_OPTIONS_H_

#include <chrono>
#include <string>
#include <vector>

#include "server/frontends/common/tls.h"
#include "server/media/image/image_file.h"
#include "server/runtime/executor.h"
#include "server/telemetry/log.h"

namespace tensord {

struct ServerOptions {
  std::vector<std::string> listen = {"127.0.0.1:8001"};
  std::string http_listen;  // Empty for none.
  std::string metrics_listen = "127.0.0.1:8002";

  std::string model_repository;
  std::string model_name;
  std::string hub_file;
  media::ImageOptions image;
  bool require_models = false;
  bool allow_model_control = false;
  Clock::duration repository_poll = {};

  Executor::Options executor;
  bool shared_memory = false;

  TlsFiles tls;
  std::string token_file;

  int max_connections = 4096;
  Clock::duration max_connection_age = std::chrono::minutes(5);
  Clock::duration transfer_timeout = std::chrono::seconds(30);
  Clock::duration stall_timeout = std::chrono::minutes(5);
  Clock::duration drain_delay = {};
  Clock::duration drain_timeout = std::chrono::seconds(25);

  LogFormat log_format = LogFormat::kText;
};

}  // namespace tensord

#endif  // TENSORD_SERVER_APP_OPTIONS_H_
