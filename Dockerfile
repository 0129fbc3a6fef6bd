ARG BUILDER=golang:1.26

FROM --platform=$BUILDPLATFORM $BUILDER AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
ARG VERSION=devel
RUN CGO_ENABLED=0 GOOS=linux GOARCH=$TARGETARCH go build -trimpath -o /arbiterd \
    -ldflags "-s -w -X github.com/merge-arbiter/arbiterd/internal/buildinfo.Version=$VERSION" ./cmd/arbiterd

FROM scratch
COPY --from=build /arbiterd /arbiterd
USER 65532:65532
EXPOSE 7470 7471
ENTRYPOINT ["/arbiterd"]
