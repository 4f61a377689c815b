# For Docker Compose, which builds from source with Docker alone. `make images` gives the same files without it.
# --target wakeline is the service, and --target shim has all the programs that run in pods: give it each of the shim's three tags.
FROM golang:1.26 AS build
WORKDIR /source
COPY . .
RUN make build && go run ./deploy/imager -output / "linux/$(go env GOARCH)=bin"
RUN for image in wakeline wakeline-shim; do \
      mkdir -p /files/$image && tar -xOf /$image-image-*.tar --wildcards '*.tar.gz' | tar -xizC /files/$image || exit; \
    done

FROM scratch AS shim
COPY --from=build /files/wakeline-shim /
USER 8737:8737
ENTRYPOINT ["/wakeline-shim"]

FROM scratch AS wakeline
COPY --from=build /files/wakeline /
USER 8737:8737
EXPOSE 2746
ENTRYPOINT ["/wakeline"]

# k3s imports this archive when it starts.
FROM build AS shim-archive
CMD cp /wakeline-shim-image-*.tar /images/wakeline-shim.tar
