ARG BUILDER=golang:1.26

FROM --platform=$BUILDPLATFORM $BUILDER AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
ARG VERSION=devel
RUN CGO_ENABLED=0 GOOS=linux GOARCH=$TARGETARCH go build -trimpath -o /out/ \
    -ldflags "-s -w -X github.com/merge-arbiter/arbiterd/internal/buildinfo.Version=$VERSION" \
    ./cmd/arbiterd ./deploy/print-log

FROM scratch
# The gateway checks the certificates of model providers against these.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/ca-certificates.crt
COPY --from=build /out/arbiterd /out/print-log /
USER 65532:65532
EXPOSE 7470 7471 7472 7473
ENTRYPOINT ["/arbiterd"]
