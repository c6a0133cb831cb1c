# The image of reserve-webhook: one static binary, with no shell and no root.
#
# From source:
#   docker build -t reserve-webhook:0.1.0 .
# From a static DIR/reserve-webhook, which skips the build stage and pulls nothing:
#   docker build -t reserve-webhook:0.1.0 -f Dockerfile --build-arg BINARY=prebuilt DIR

# The stage that supplies the binary: compiled or prebuilt.
ARG BINARY=compiled
ARG RUST_IMAGE=rust:1.95-bookworm

FROM ${RUST_IMAGE} AS compiled
WORKDIR /src
COPY . .
# `cargo rustc` gives the flag to the last crate alone: procedural macros cannot be built with it.
RUN cargo rustc --locked --release -p reserve-webhook --bin reserve-webhook -- -C target-feature=+crt-static \
    && cp target/release/reserve-webhook /reserve-webhook

FROM scratch AS prebuilt
COPY reserve-webhook /reserve-webhook

FROM ${BINARY} AS binary

FROM scratch
LABEL org.opencontainers.image.title="reserve-webhook" \
      org.opencontainers.image.description="The admission webhook and controller that keep node reservations true" \
      org.opencontainers.image.licenses="Apache-2.0"
# Any user may run it, since OpenShift picks its own.
COPY --from=binary --chmod=0555 /reserve-webhook /reserve-webhook
# Numeric, so that the kubelet can verify runAsNonRoot.
USER 65532:65532
# By default glibc gives each thread a heap of its own, and each stays as large as it has ever been.
ENV MALLOC_ARENA_MAX=1
EXPOSE 8443 8080
ENTRYPOINT ["/reserve-webhook"]
