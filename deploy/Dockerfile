# From the repository's root: docker build -f deploy/Dockerfile -t hookrun .
FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked && deploy/image-root target/release/hookrun /image

FROM scratch
COPY --from=build /image /
USER 65532:65532
EXPOSE 8080 8081 9090 50051
ENTRYPOINT ["/usr/bin/hookrun"]
