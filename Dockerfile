ARG BUILDER=rust:1.95-bookworm

FROM ${BUILDER} AS build
WORKDIR /src
COPY . .
# Naming the target keeps crt-static away from proc macros, which cannot be linked statically.
# Packed relocations save 0.4 MiB of memory.
RUN target="$(rustc --print host-tuple)" \
 && RUSTFLAGS="-C target-feature=+crt-static" \
    cargo rustc --release --locked --bin sideflake --target "$target" --target-dir /target \
      -- -C link-arg=-Wl,-z,pack-relative-relocs \
 && mkdir -p /out/folders/run/sideflake /out/folders/var/lib/sideflake \
 && cp "/target/$target/release/sideflake" /out/sideflake

FROM scratch
LABEL org.opencontainers.image.title="sideflake" \
      org.opencontainers.image.description="A Kubernetes sidecar that serves unique IDs to its pod over a Unix socket"
# A named volume takes its owner from the folder that it is mounted on.
COPY --from=build --chown=65532:65532 /out/folders/ /
COPY --from=build /out/sideflake /sideflake
USER 65532:65532
ENV SIDEFLAKE_CONTAINER=true
EXPOSE 9463
ENTRYPOINT ["/sideflake"]
CMD ["serve"]
