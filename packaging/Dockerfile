# From the repository's root: docker build -f packaging/Dockerfile -t verge .
# An agent: docker run -v verge:/data verge agent --data /data --join TOKEN --name NAME
FROM golang:1.26-bookworm AS build
RUN apt-get update && apt-get install -y --no-install-recommends npm
WORKDIR /src
COPY . .
RUN make install PREFIX=/out

FROM debian:bookworm-slim
COPY --from=build /out /usr/local
COPY LICENSE packaging/onnxruntime-LICENSE /usr/local/share/doc/verge/
# Docker allows no namespaces by default. Tasks run as nobody, which cannot read the data folder.
ENV VERGE_NO_SANDBOX=1
VOLUME /data
EXPOSE 7411 7412
ENTRYPOINT ["verge"]
CMD ["serve", "--data", "/data", "--listen", "0.0.0.0:7411"]
