# From the root of the repository: docker build -f deploy/kubernetes/Dockerfile -t cofferdam .
FROM rust:1.95-bookworm AS build
COPY . /source
RUN cargo install --locked --path /source/cli --root /installed

FROM debian:bookworm-slim
COPY --from=build /installed/bin/cofferdam /usr/local/bin/
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
USER 65534
ENTRYPOINT ["cofferdam"]
