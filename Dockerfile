ARG BUILDER=rust:1.95-bookworm

FROM ${BUILDER} AS build
WORKDIR /src
COPY . .
RUN CARGO_TARGET_DIR=/target release/compile /out/sideflake \
 && mkdir -p /out/folders/run/sideflake /out/folders/var/lib/sideflake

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
