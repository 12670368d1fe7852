# docker buildx build --platform linux/amd64,linux/arm64 --tag registry.example/portwarden:0.1.0 --push .
FROM --platform=$BUILDPLATFORM rust:1.95-bookworm AS build
ARG TARGETARCH
WORKDIR /src
COPY . .
RUN set -eu; \
    case "$TARGETARCH" in amd64) cpu=x86_64 ;; arm64) cpu=aarch64 ;; *) echo "no build for $TARGETARCH" >&2; exit 1 ;; esac; \
    if [ "$cpu" != "$(uname -m)" ]; then apt-get update && apt-get install -y "crossbuild-essential-$TARGETARCH"; fi; \
    rustup target add "$cpu-unknown-linux-gnu"; \
    RUSTFLAGS="-C target-feature=+crt-static -C linker=$cpu-linux-gnu-gcc" \
      cargo build --locked --release --package portwarden --target "$cpu-unknown-linux-gnu"; \
    cp "target/$cpu-unknown-linux-gnu/release/portwarden" /portwarden

FROM scratch
COPY --from=build /portwarden /usr/bin/portwarden
USER 65532:65532
ENTRYPOINT ["/usr/bin/portwarden"]
