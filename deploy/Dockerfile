# Build from the checkout's root: docker build -f deploy/Dockerfile -t nextact .
FROM rust:1.95-bookworm AS build
RUN apt-get update \
 && apt-get install -y --no-install-recommends libclang1-14 libclang-common-14-dev \
 && rm -rf /var/lib/apt/lists/*
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry --mount=type=cache,target=/source/target \
    cargo install --locked --path . --root /installed

FROM debian:bookworm-slim
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates libssl3 tzdata \
 && rm -rf /var/lib/apt/lists/* \
 && install -d -o 10001 -g 10001 /state /store
COPY --from=build /installed/bin/nextact /usr/local/bin/
USER 10001:10001
ENV NEXTACT_STATE_DIR=/state NEXTACT_STORE=/store NEXTACT_HTTP=0.0.0.0:8480
EXPOSE 8480
ENTRYPOINT ["nextact"]
CMD ["run"]
