# Two images of static programs: --target wakeline is the service, and --target shim has those that run in pods.
FROM golang:1.26 AS build
WORKDIR /source
COPY . .
RUN make build

FROM scratch AS shim
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /source/bin/wakeline-* /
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
RUN (cd bin && tar -cf /layer.tar wakeline-* -C / etc/ssl/certs/ca-certificates.crt) \
 && go run github.com/google/go-containerregistry/cmd/crane@v0.22.1 append \
      --oci-empty-base --new_layer /layer.tar --new_tag docker.io/library/wakeline-shim:latest --output /wakeline-shim.tar
CMD ["cp", "/wakeline-shim.tar", "/images/"]
