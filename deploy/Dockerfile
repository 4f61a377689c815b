# Two images, each one static program: --target wakeline, and --target shim.
FROM golang:1.26 AS build
WORKDIR /source
COPY . .
RUN make build

FROM scratch AS shim
COPY --from=build /source/bin/wakeline-shim /wakeline-shim
USER 8737
ENTRYPOINT ["/wakeline-shim"]

FROM scratch AS wakeline
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /source/bin/wakeline /wakeline
USER 8737
EXPOSE 2746
ENTRYPOINT ["/wakeline"]

# Compose only: packs the shim as an image archive, which k3s imports when it starts.
FROM build AS shim-archive
RUN tar -C bin -cf /layer.tar wakeline-shim \
 && go run github.com/google/go-containerregistry/cmd/crane@v0.22.1 append \
      --oci-empty-base --new_layer /layer.tar --new_tag docker.io/library/wakeline-shim:latest --output /wakeline-shim.tar
CMD ["cp", "/wakeline-shim.tar", "/images/"]
