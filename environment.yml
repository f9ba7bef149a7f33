# The C++ toolchain and libraries. `./dev` installs them into .env/build.
name: tensord
channels:
  - conda-forge
dependencies:
  - gxx=15
  - binutils=2.46
  - sysroot_linux-64=2.28
  - cmake=4
  - ninja=1
  - pkg-config=0.29
  - ccache=4
  # The default OpenMP build would start a team of threads under every worker.
  - onednn=3.13.4=threadpool*
  - libhwy=1.4
  # opentelemetry-cpp is built for no newer one.
  - libgrpc=1.82.1
  - libprotobuf=7.35
  - libabseil=20260526
  - prometheus-cpp=1.3
  - libopentelemetry-cpp=1.27
  - zlib=1.3
  - libboost-headers=1.91
  - simdjson=4.6
  - libjpeg-turbo=3.2
  - libpng=1.6
  - libwebp-base=1.6
  - libutf8proc=2.11
  - pcre2=10.47
  - cli11=2.7
  - nlohmann_json=3.12
  - libonnx=1.22
  - flatbuffers=25
  - gtest=1.17
  - gmock=1.17
